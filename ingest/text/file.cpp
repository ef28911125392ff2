#include "ingest/text/file.hpp"

#include <fcntl.h>
#include <unicode/ucnv.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/error.hpp"

namespace lacuna::text {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t block_bytes = std::size_t{64} << 10U;
// This many leading bytes show both the compression and the byte-order mark.
constexpr std::size_t signature_bytes = 4;

using Counter = std::atomic<std::uint64_t>;

class FileStream final : public ByteStream {
 public:
  FileStream(const std::string& path, std::string name, std::shared_ptr<Counter> bytes_read)
      : name_(std::move(name)),
        bytes_read_(std::move(bytes_read)),
        descriptor_(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) fail();
  }
  ~FileStream() override { ::close(descriptor_); }
  FileStream(const FileStream&) = delete;
  FileStream& operator=(const FileStream&) = delete;

  std::size_t read(std::span<char> into) override {
    ssize_t count = 0;
    while ((count = ::read(descriptor_, into.data(), into.size())) < 0) {
      if (errno != EINTR) fail();
    }
    *bytes_read_ += count;
    return count;
  }

 private:
  [[noreturn]] void fail() const { throw InputError(name_, std::generic_category().message(errno)); }

  std::string name_;
  std::shared_ptr<Counter> bytes_read_;
  int descriptor_;
};

class MemoryStream final : public ByteStream {
 public:
  MemoryStream(std::string_view bytes, std::shared_ptr<Counter> bytes_read)
      : bytes_(bytes), bytes_read_(std::move(bytes_read)) {}

  std::size_t read(std::span<char> into) override {
    const std::size_t count = bytes_.copy(into.data(), into.size(), *bytes_read_);
    *bytes_read_ += count;
    return count;
  }

 private:
  std::string_view bytes_;
  std::shared_ptr<Counter> bytes_read_;
};

std::vector<std::string> files_below(const std::string& folder) {
  std::vector<std::string> files;
  try {
    for (fs::recursive_directory_iterator entry(folder); entry != fs::recursive_directory_iterator();
         ++entry) {
      const std::string name = entry->path().filename();
      if (name.starts_with('.') || name.starts_with("README")) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file()) {
        files.push_back(entry->path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError(folder, error.code().message());
  }
  if (files.empty()) throw InputError(folder, "the folder holds no files");
  std::ranges::sort(files);
  return files;
}

}  // namespace

File::File(std::string name, std::unique_ptr<ByteStream> stream, ByteCount stored_bytes_read)
    : name_(std::move(name)), stream_(std::move(stream)), stored_bytes_read_(std::move(stored_bytes_read)) {}

File File::open(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  const auto counter = std::make_shared<Counter>(0);
  return unpacked(File(name, std::make_unique<FileStream>(path, name, counter), counter));
}

File File::from_memory(std::string name, std::string_view bytes) {
  const auto counter = std::make_shared<Counter>(0);
  return unpacked(File(std::move(name), std::make_unique<MemoryStream>(bytes, counter), counter));
}

File File::unpacked(File stored) {
  if (!is_compressed(stored.peek(signature_bytes))) return stored;
  File plain(stored.name_, nullptr, stored.stored_bytes_read_);
  plain.stream_ = decompress(std::move(stored));
  return plain;
}

bool File::decode_text(const std::string& encoding) {
  if (encoding_known_) return *encoding_known_;
  const std::string_view head = peek(signature_bytes).substr(0, signature_bytes);
  std::int32_t mark_bytes = 0;
  UErrorCode status = U_ZERO_ERROR;
  const char* const marked = ucnv_detectUnicodeSignature(head.data(), head.size(), &mark_bytes, &status);
  consume(mark_bytes);
  const std::string from = marked != nullptr ? marked : encoding;
  if (!from.empty() && (marked == nullptr || from != "UTF-8")) {
    File decoded(name_, nullptr, stored_bytes_read_);
    decoded.stream_ = transcode(std::move(*this), from);
    *this = std::move(decoded);
  }
  return encoding_known_.emplace(!from.empty());
}

std::size_t File::read(std::span<char> into) {
  const std::size_t count = peek().copy(into.data(), into.size());
  consume(count);
  return count;
}

void File::fill(std::size_t least) {
  move_to_front();
  while (end_ < least && !ended_) {
    if (buffer_.size() < end_ + block_bytes) buffer_.resize(end_ + block_bytes);
    read_block();
  }
}

void File::make_room(std::size_t least) {
  if (ended_ || begin_ + least + block_bytes <= buffer_.size()) return;
  move_to_front();
  // With room to spare, the bytes are seldom moved.
  buffer_.resize(std::max(buffer_.size(), 3 * least + block_bytes));
}

void File::read_ahead(std::size_t least) {
  while (end_ - begin_ < least && !ended_ && end_ + block_bytes <= buffer_.size()) read_block();
}

void File::move_to_front() {
  if (begin_ == 0) return;
  std::copy(buffer_.begin() + begin_, buffer_.begin() + end_, buffer_.begin());
  end_ -= std::exchange(begin_, 0);
}

void File::read_block() {
  const std::size_t count = stream_->read(std::span(buffer_).subspan(end_, block_bytes));
  end_ += count;
  ended_ = count == 0;
}

FileList::FileList(std::span<const std::string> paths) {
  const auto add = [&](const std::string& file) {
    std::error_code unsized;
    const std::uint64_t bytes = fs::file_size(file, unsized);
    files_.push_back({file, unsized ? 0 : bytes});
    total_bytes_ += files_.back().bytes;
  };
  for (const std::string& path : paths) {
    std::error_code error;
    if (path != "-" && fs::is_directory(path, error)) {
      std::ranges::for_each(files_below(path), add);
    } else {
      // A mistyped name is refused before the inputs ahead of it are read.
      if (error) throw InputError(path, error.message());
      add(path);
    }
  }
}

File* FileList::current() {
  if (position_ == files_.size()) return nullptr;
  return current_ ? &*current_ : &current_.emplace(File::open(files_[position_].path));
}

void FileList::advance() {
  finished_bytes_ += files_.at(position_++).bytes;
  current_.reset();
}

double FileList::progress() const {
  if (total_bytes_ == 0) return position_ == files_.size() ? 1 : 0;
  const std::uint64_t part = current_ ? std::min(current_->stored_bytes_read(), files_[position_].bytes) : 0;
  return static_cast<double>(finished_bytes_ + part) / static_cast<double>(total_bytes_);
}

}  // namespace lacuna::text
