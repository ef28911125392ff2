// The layers below a File: where bytes come from, and what unpacks and transcodes them.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace lacuna::text {

class File;

class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Fills the front of `into`, which has room for at least one character. Returns 0 only at the end.
  virtual std::size_t read(std::span<char> into) = 0;
};

bool is_compressed(std::string_view head);

// Unpacks gzip or zstd, of any number of members.
std::unique_ptr<ByteStream> decompress(File packed);

// Converts to UTF-8, from any encoding that iconv knows.
std::unique_ptr<ByteStream> transcode(File encoded, const std::string& encoding);

}  // namespace lacuna::text
