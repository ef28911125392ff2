#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/byte_stream.hpp"
#include "ingest/text/file.hpp"

namespace lacuna::text {
namespace {

// The converter is iconv's and not ICU's, because --encoding takes every name that iconv lists. ICU lacks
// half of them, such as ISO-8859-16 and UCS-2LE, and reads some letters of code page 437 as others.
class Transcoder final : public ByteStream {
 public:
  Transcoder(File encoded, const std::string& encoding)
      : encoded_(std::move(encoded)), encoding_(encoding), converter_(iconv_open("UTF-8", encoding.c_str())) {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1) {
      throw Error(fmt::format("unknown encoding {}; `iconv --list` shows the known ones", quote(encoding)));
    }
  }
  ~Transcoder() override { iconv_close(converter_); }
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;

  std::size_t read(std::span<char> into) override {
    constexpr std::size_t most_character_bytes = 16;
    char* target = into.data();
    for (std::size_t room = into.size(); target == into.data();) {
      const std::string_view ahead = encoded_.peek(most_character_bytes);
      if (ahead.empty()) return 0;
      char* source = const_cast<char*>(ahead.data());  // iconv only reads it.
      std::size_t unread = ahead.size();
      iconv(converter_, &source, &unread, &target, &room);
      if (unread == ahead.size()) throw InputError(encoded_.name(), line_, "the text is not " + encoding_);
      encoded_.consume(ahead.size() - unread);
    }
    line_ += std::count(into.data(), target, '\n');
    return target - into.data();
  }

 private:
  File encoded_;
  std::string encoding_;
  iconv_t converter_;
  std::size_t line_ = 1;
};

}  // namespace

std::unique_ptr<ByteStream> transcode(File encoded, const std::string& encoding) {
  return std::make_unique<Transcoder>(std::move(encoded), encoding);
}

}  // namespace lacuna::text
