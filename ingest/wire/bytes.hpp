// Numbers in network byte order, and a cursor that cannot leave its bytes.
#pragma once

#include <endian.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace lacuna::wire {

using Bytes = std::span<const std::uint8_t>;

template <class Number>
Number load_native(const std::uint8_t* at) {
  Number number;
  std::memcpy(&number, at, sizeof number);
  return number;
}

inline std::uint16_t load16(const std::uint8_t* at) {
  return be16toh(load_native<std::uint16_t>(at));
}
inline std::uint32_t load32(const std::uint8_t* at) {
  return be32toh(load_native<std::uint32_t>(at));
}
inline std::uint64_t load64(const std::uint8_t* at) {
  return be64toh(load_native<std::uint64_t>(at));
}

inline bool is_zero_fill(Bytes bytes) {
  return std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == 0; });
}

// A read past the end gives zeros or nothing and leaves the cursor failed, so that a parser may read a whole
// structure and check once.
class ByteCursor {
 public:
  explicit ByteCursor(Bytes bytes) : rest_(bytes) {}

  Bytes take(std::size_t count) {
    if (count > rest_.size()) {
      failed_ = true;
      rest_ = {};
      return {};
    }
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }
  void skip(std::size_t count) { take(count); }

  std::uint8_t u8() {
    const Bytes bytes = take(1);
    return bytes.empty() ? 0 : bytes[0];
  }
  std::uint16_t u16() {
    const Bytes bytes = take(2);
    return bytes.empty() ? 0 : load16(bytes.data());
  }
  std::uint32_t u32() {
    const Bytes bytes = take(4);
    return bytes.empty() ? 0 : load32(bytes.data());
  }

  Bytes rest() const { return rest_; }
  std::size_t left() const { return rest_.size(); }
  bool failed() const { return failed_; }

 private:
  Bytes rest_;
  bool failed_ = false;
};

}  // namespace lacuna::wire
