#include "ingest/text/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/error.hpp"

namespace lacuna::text {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::size_t block_bytes = std::size_t{64} << 10U;

class FileStream final : public ByteStream {
 public:
  FileStream(const std::string& path, std::string name, std::shared_ptr<std::uint64_t> bytes_read)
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
  std::shared_ptr<std::uint64_t> bytes_read_;
  int descriptor_;
};

class MemoryStream final : public ByteStream {
 public:
  MemoryStream(std::string_view bytes, std::shared_ptr<std::uint64_t> bytes_read)
      : bytes_(bytes), bytes_read_(std::move(bytes_read)) {}

  std::size_t read(std::span<char> into) override {
    const std::size_t count = bytes_.copy(into.data(), into.size(), *bytes_read_);
    *bytes_read_ += count;
    return count;
  }

 private:
  std::string_view bytes_;
  std::shared_ptr<std::uint64_t> bytes_read_;
};

struct ByteOrderMark {
  std::string_view bytes;
  const char* encoding;
};

// UTF-32LE comes before UTF-16LE, with whose mark its own begins.
constexpr std::array<ByteOrderMark, 5> byte_order_marks{{{"\xEF\xBB\xBF"sv, ""},
                                                         {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                         {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                         {"\xFF\xFE"sv, "UTF-16LE"},
                                                         {"\xFE\xFF"sv, "UTF-16BE"}}};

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

Input::Input(std::string name, std::unique_ptr<ByteStream> stream, Counter stored_bytes_read)
    : name_(std::move(name)), stream_(std::move(stream)), stored_bytes_read_(std::move(stored_bytes_read)) {}

Input Input::open(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  const auto counter = std::make_shared<std::uint64_t>(0);
  return unpacked(Input(name, std::make_unique<FileStream>(path, name, counter), counter));
}

Input Input::from_memory(std::string name, std::string_view bytes) {
  const auto counter = std::make_shared<std::uint64_t>(0);
  return unpacked(Input(std::move(name), std::make_unique<MemoryStream>(bytes, counter), counter));
}

Input Input::unpacked(Input stored) {
  if (!is_compressed(stored.peek(4))) return stored;
  Input plain(stored.name_, nullptr, stored.stored_bytes_read_);
  plain.stream_ = decompress(std::move(stored));
  return plain;
}

bool Input::decode_text(const std::string& encoding) {
  if (encoding_known_) return *encoding_known_;
  const std::string_view head = peek(4);
  const auto* mark = std::ranges::find_if(
      byte_order_marks, [&](const ByteOrderMark& candidate) { return head.starts_with(candidate.bytes); });
  const bool marked = mark != byte_order_marks.end();
  if (marked) consume(mark->bytes.size());
  if (const std::string from = marked ? mark->encoding : encoding; !from.empty()) {
    Input decoded(name_, nullptr, stored_bytes_read_);
    decoded.stream_ = transcode(std::move(*this), from);
    *this = std::move(decoded);
  }
  return encoding_known_.emplace(marked || !encoding.empty());
}

std::size_t Input::read(std::span<char> into) {
  const std::size_t count = peek().copy(into.data(), into.size());
  consume(count);
  return count;
}

void Input::fill(std::size_t least) {
  if (begin_ > 0) {
    std::copy(buffer_.begin() + begin_, buffer_.begin() + end_, buffer_.begin());
    end_ -= std::exchange(begin_, 0);
  }
  while (end_ < least && !ended_) {
    if (buffer_.size() < end_ + block_bytes) buffer_.resize(end_ + block_bytes);
    const std::size_t count = stream_->read(std::span(buffer_).subspan(end_, block_bytes));
    end_ += count;
    ended_ = count == 0;
  }
}

InputList::InputList(std::span<const std::string> paths) {
  const auto add = [&](const std::string& file) {
    std::error_code unsized;
    const std::uint64_t bytes = fs::file_size(file, unsized);
    entries_.push_back({file, unsized ? 0 : bytes});
    total_bytes_ += entries_.back().bytes;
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

Input* InputList::current() {
  if (position_ == entries_.size()) return nullptr;
  return current_ ? &*current_ : &current_.emplace(Input::open(entries_[position_].path));
}

void InputList::advance() {
  finished_bytes_ += entries_.at(position_++).bytes;
  current_.reset();
}

double InputList::progress() const {
  if (total_bytes_ == 0) return position_ == entries_.size() ? 1 : 0;
  const std::uint64_t part =
      current_ ? std::min(current_->stored_bytes_read(), entries_[position_].bytes) : 0;
  return static_cast<double>(finished_bytes_ + part) / static_cast<double>(total_bytes_);
}

std::string quote(std::string_view text) {
  constexpr std::size_t most_bytes = 60;
  std::size_t length = std::min(text.size(), most_bytes);
  const auto continues_character = [&](std::size_t at) {
    return (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U;
  };
  while (length < text.size() && length > most_bytes - 3 && continues_character(length)) --length;
  const std::string_view shown = text.substr(0, length);
  const bool readable = is_utf8(shown);
  std::string result = "\"";
  for (const char letter : shown) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || byte == 0x7F || (byte > 0x7F && !readable)) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += letter;
    }
  }
  return result + (length < text.size() ? "...\"" : "\"");
}

}  // namespace lacuna::text
