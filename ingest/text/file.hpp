// A file, standard input or a block of memory, as a window of decompressed bytes that readers look through.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/text/byte_stream.hpp"
#include "ingest/text/unicode.hpp"

namespace lacuna::text {

// The size of the longest line, CSV record or JSON object.
inline constexpr std::size_t most_record_bytes = std::size_t{32} << 20U;
// The depth to which JSON and XML may nest.
inline constexpr std::size_t most_nesting = 32;
// Compressed input may grow to this size whatever its own, and beyond it to this many times its own.
inline constexpr std::uint64_t free_expansion_bytes = std::uint64_t{64} << 20U;
inline constexpr std::uint64_t most_expansion = 250;

// Every failure is an InputError that names the input.
class File {
 public:
  // A path, or "-" for standard input. gzip and zstd are told from the content, and unpacked.
  static File open(const std::string& path);
  // The same for bytes in memory, which must outlive the File.
  static File from_memory(std::string name, std::string_view bytes);

  const std::string& name() const { return name_; }

  // From here on the bytes are UTF-8 with no byte-order mark. A mark outranks `encoding`; with neither, the
  // bytes pass unchanged and unchecked. Returns whether there was either. Only the first call has an effect.
  bool decode_text(const std::string& encoding = {});

  // The bytes ahead: at least `least` of them, unless the input ends sooner. They are valid until the next
  // peek.
  std::string_view peek(std::size_t least = 1) {
    if (end_ - begin_ < least && !ended_) fill(least);
    return {buffer_.data() + begin_, end_ - begin_};
  }
  // Passes over bytes that peek has shown.
  void consume(std::size_t bytes) { begin_ += bytes; }

  // Two steps of a later peek for `least` bytes. The first may move what peek has shown. The second does not,
  // and so may run on one thread while others read that.
  void make_room(std::size_t least);
  void read_ahead(std::size_t least);

  // Copies and consumes. Returns 0 only at the end.
  std::size_t read(std::span<char> into);

  // Counts the bytes as they are stored, before decompression.
  std::uint64_t stored_bytes_read() const { return *stored_bytes_read_; }

 private:
  using ByteCount = std::shared_ptr<const std::atomic<std::uint64_t>>;

  File(std::string name, std::unique_ptr<ByteStream> stream, ByteCount stored_bytes_read);
  static File unpacked(File stored);
  void fill(std::size_t least);
  void move_to_front();
  void read_block();

  std::string name_;
  std::unique_ptr<ByteStream> stream_;
  ByteCount stored_bytes_read_;
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool ended_ = false;
  std::optional<bool> encoding_known_;
};

// Files, folders and "-", opened one at a time. A folder stands for the files below it, in the order of their
// paths, less hidden ones and READMEs.
class FileList {
 public:
  explicit FileList(std::span<const std::string> paths);

  // Returns null after the last input.
  File* current();
  void advance();

  // The share of the stored bytes that has been read. A pipe has no size, so it is not counted.
  double progress() const;

 private:
  struct ListedFile {
    std::string path;
    std::uint64_t bytes = 0;
  };

  std::vector<ListedFile> files_;
  std::size_t position_ = 0;
  std::optional<File> current_;
  std::uint64_t finished_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
};

}  // namespace lacuna::text
