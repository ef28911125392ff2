#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>
#include <zstd.h>

#include <new>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/byte_stream.hpp"
#include "ingest/text/file.hpp"

namespace lacuna::text {
namespace {

constexpr std::string_view gzip_magic = "\x1F\x8B";
constexpr std::string_view zstd_magic = "\x28\xB5\x2F\xFD";
// pzstd begins its files with a skippable frame.
constexpr std::string_view zstd_skippable_magic = "\x50\x2A\x4D\x18";

class Decompressor : public ByteStream {
 public:
  explicit Decompressor(File packed) : packed_(std::move(packed)) {}
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  std::size_t read(std::span<char> into) final {
    for (;;) {
      const std::string_view from = packed_.peek();
      if (from.empty() && between_members_) return 0;
      const Unpacked step = unpack(from, into);
      packed_.consume(step.consumed);
      between_members_ = step.ended_member;
      consumed_bytes_ += step.consumed;
      produced_bytes_ += step.produced;
      if (produced_bytes_ > free_expansion_bytes && produced_bytes_ > most_expansion * consumed_bytes_) {
        fail(
            fmt::format("it decompresses to more than {} times its size, which is the limit; if that is "
                        "right, decompress it first",
                        most_expansion));
      }
      if (step.produced > 0) return step.produced;
      if (from.empty() && !between_members_) fail("the compressed data is cut short");
    }
  }

 protected:
  struct Unpacked {
    std::size_t consumed = 0;
    std::size_t produced = 0;
    bool ended_member = false;
  };

  virtual Unpacked unpack(std::string_view from, std::span<char> into) = 0;

  [[noreturn]] void fail(std::string_view cause) const { throw InputError(packed_.name(), cause); }

 private:
  File packed_;
  std::uint64_t consumed_bytes_ = 0;
  std::uint64_t produced_bytes_ = 0;
  bool between_members_ = false;
};

class Gzip final : public Decompressor {
 public:
  explicit Gzip(File packed) : Decompressor(std::move(packed)) {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

 private:
  Unpacked unpack(std::string_view from, std::span<char> into) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(from.data());
    stream_.avail_in = from.size();
    stream_.next_out = reinterpret_cast<Bytef*>(into.data());
    stream_.avail_out = into.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      fail(
          fmt::format("the gzip data is damaged: {}", stream_.msg != nullptr ? stream_.msg : zError(status)));
    }
    const Unpacked step{from.size() - stream_.avail_in, into.size() - stream_.avail_out,
                        status == Z_STREAM_END};
    if (step.ended_member) inflateReset(&stream_);
    return step;
  }

  z_stream stream_{};
};

class Zstd final : public Decompressor {
 public:
  explicit Zstd(File packed) : Decompressor(std::move(packed)), context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
    if (!context_) throw std::bad_alloc();
  }

 private:
  Unpacked unpack(std::string_view from, std::span<char> into) override {
    ZSTD_inBuffer source{from.data(), from.size(), 0};
    ZSTD_outBuffer target{into.data(), into.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &target, &source);
    if (ZSTD_isError(status) != 0)
      fail(fmt::format("the zstd data is damaged: {}", ZSTD_getErrorName(status)));
    return {source.pos, target.pos, status == 0};
  }

  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_;
};

}  // namespace

bool is_compressed(std::string_view head) {
  return head.starts_with(gzip_magic) || head.starts_with(zstd_magic) ||
         head.starts_with(zstd_skippable_magic);
}

std::unique_ptr<ByteStream> decompress(File packed) {
  if (packed.peek(gzip_magic.size()).starts_with(gzip_magic))
    return std::make_unique<Gzip>(std::move(packed));
  return std::make_unique<Zstd>(std::move(packed));
}

}  // namespace lacuna::text
