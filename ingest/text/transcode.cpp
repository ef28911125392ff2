#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/byte_stream.hpp"
#include "ingest/text/input.hpp"

namespace lacuna::text {
namespace {

class Converter {
 public:
  Converter(const char* from, const char* to) : handle_(iconv_open(to, from)) {
    if (reinterpret_cast<std::intptr_t>(handle_) == -1) {
      throw Error(fmt::format("unknown encoding {}; `iconv --list` shows the known ones", quote(from)));
    }
  }
  ~Converter() { iconv_close(handle_); }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;

  // Converts as far as it can, and takes what it used off the front of both.
  void convert(std::string_view& from, std::span<char>& into) {
    char* source = const_cast<char*>(from.data());  // iconv only reads it
    char* target = into.data();
    std::size_t source_left = from.size();
    std::size_t target_left = into.size();
    iconv(handle_, &source, &source_left, &target, &target_left);
    from.remove_prefix(from.size() - source_left);
    into = into.last(target_left);
  }

 private:
  iconv_t handle_;
};

class Transcoder final : public ByteStream {
 public:
  Transcoder(Input encoded, const std::string& encoding)
      : encoded_(std::move(encoded)), encoding_(encoding), converter_(encoding.c_str(), "UTF-8") {}

  std::size_t read(std::span<char> into) override {
    constexpr std::size_t longest_character = 16;
    std::span<char> room = into;
    while (room.size() == into.size()) {
      const std::string_view ahead = encoded_.peek(longest_character);
      if (ahead.empty()) return 0;
      std::string_view rest = ahead;
      converter_.convert(rest, room);
      if (rest.size() == ahead.size())
        throw InputError(encoded_.name(), line_, "the text is not " + encoding_);
      encoded_.consume(ahead.size() - rest.size());
    }
    const std::size_t count = into.size() - room.size();
    line_ += std::ranges::count(into.first(count), '\n');
    return count;
  }

 private:
  Input encoded_;
  std::string encoding_;
  Converter converter_;
  std::size_t line_ = 1;
};

}  // namespace

std::unique_ptr<ByteStream> transcode(Input encoded, const std::string& encoding) {
  return std::make_unique<Transcoder>(std::move(encoded), encoding);
}

bool is_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return true;
  // UTF-16 has no room for surrogates or for code points past the last, which UTF-8 could spell.
  std::string scratch(2 * text.size(), '\0');
  std::span<char> room = scratch;
  Converter("UTF-8", "UTF-16LE").convert(text, room);
  return text.empty();
}

}  // namespace lacuna::text
