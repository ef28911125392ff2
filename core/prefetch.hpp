#pragma once

#include <cstddef>

namespace lacuna {

// Asks for the first bytes of an object that the processor would not fetch by itself. Unless this is inlined
// first, g++ removes the call.
template <typename Object>
[[gnu::always_inline]] inline void prefetch(const Object& object, std::size_t bytes = sizeof(Object)) {
  constexpr std::size_t cache_line = 64;
  for (std::size_t at = 0; at < bytes; at += cache_line)
    __builtin_prefetch(reinterpret_cast<const char*>(&object) + at);
}

}  // namespace lacuna
