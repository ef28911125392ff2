#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace lacuna::test {

inline constexpr bool is_sanitized = !std::string_view(LACUNA_SANITIZE).empty();

// Runs the command that follows with this much memory and 20 seconds of CPU. A sanitizer needs far more of
// both.
inline std::vector<std::string> under_caps(std::size_t mib = 512) {
  if (is_sanitized) return {"prlimit", "--cpu=250"};
  return {"prlimit", "--cpu=20", fmt::format("--data={}", mib << 20U)};
}

}  // namespace lacuna::test
