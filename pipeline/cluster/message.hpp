// What edges publish. docs/cluster.md gives the layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"

namespace lacuna::pipeline {

inline constexpr std::uint16_t message_version = 1;
inline constexpr std::size_t most_packed_bin_bytes = std::size_t{512} << 20U;

// One stretch of a packed bin, with all that is needed to judge it alone.
struct EdgeMessage {
  std::string edge;
  std::uint64_t mapping = 0;  // its fingerprint; 0 for none
  Duration width{};
  Duration lateness{};
  BinIndex bin{};
  std::uint32_t offset = 0;  // of `bytes` in the packed bin
  std::uint32_t total = 0;   // the packed bin's length
  std::string_view bytes;
};

// A name that can be a token of a NATS subject: 1 to 64 letters, digits, hyphens and underscores.
bool is_cluster_name(std::string_view name);

std::string encode(const EdgeMessage& message);

// The result refers to `encoded`. Throws Error.
EdgeMessage decode_message(std::string_view encoded);

// The message in parts, none of which is longer than `limit` when encoded. Throws Error if no part would fit.
std::vector<EdgeMessage> split(const EdgeMessage& message, std::size_t limit);

}  // namespace lacuna::pipeline
