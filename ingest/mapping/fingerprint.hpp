#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace lacuna::mapping {

// A hash of settings that is the same on every machine. Edges and analysers compare it, so it never changes.
struct Fingerprint {
  template <class... Numbers>
  void operator()(Numbers... numbers) {
    for (const std::uint64_t number : {static_cast<std::uint64_t>(numbers)...})
      value = (value ^ (value >> 29U) ^ number) * 0x9e3779b97f4a7c15ULL + 1;
  }

  Fingerprint& text(std::string_view letters) {
    (*this)(letters.size());
    for (const unsigned char letter : letters) (*this)(letter);
    return *this;
  }

  std::uint64_t value = 0;
};

}  // namespace lacuna::mapping
