// Columns of whole numbers, stored compactly. This is part of the state's format.
//
// The columns have one length. They are one zstd frame that holds, for each column in turn, the lowest bytes
// of its numbers, then their next bytes, and so on. Bytes of one kind thus lie together, and each such run is
// coded by itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/node.hpp"

namespace lacuna::pipeline {

using Column = std::vector<std::uint32_t>;

std::string pack_columns(std::span<const Column> columns);

// Throws DamageError.
std::vector<Column> unpack_columns(std::string_view packed, std::size_t count);

// The first two columns hold ascending pairs: how far the origin is past the one before, and then the
// destination, which for the same origin is also counted from the one before. That number is one higher, and
// 0 stands for any_node.
inline constexpr std::uint8_t pair_columns = 2;

inline void put_pair(std::span<Column> columns, std::size_t at, Pair pair, Pair before) {
  columns[0][at] = index_of(pair.origin) - index_of(before.origin);
  const std::size_t base = pair.origin == before.origin ? index_of(before.destination) : 0;
  columns[1][at] = pair.destination == any_node ? 0 : index_of(pair.destination) - base + 1;
}
inline Pair pair_at(std::span<const Column> columns, std::size_t at, Pair before) {
  const std::size_t base = columns[0][at] == 0 ? index_of(before.destination) : 0;
  return {static_cast<NodeId>(index_of(before.origin) + columns[0][at]),
          columns[1][at] == 0 ? any_node : static_cast<NodeId>(base + columns[1][at] - 1)};
}

// A difference, modulo 2³², as a number that is small if the difference is near zero; and back.
constexpr std::uint32_t folded(std::uint32_t difference) {
  return difference << 1U ^ (0U - (difference >> 31U));
}
constexpr std::uint32_t unfolded(std::uint32_t number) {
  return number >> 1U ^ (0U - (number & 1U));
}

}  // namespace lacuna::pipeline
