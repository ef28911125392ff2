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

namespace lacuna::pipeline {

using Column = std::vector<std::uint32_t>;

std::string pack_columns(std::span<const Column> columns);

// Throws DamageError.
std::vector<Column> unpack_columns(std::string_view packed, std::size_t count);

// A difference, modulo 2³², as a number that is small if the difference is near zero; and back.
constexpr std::uint32_t folded(std::uint32_t difference) {
  return difference << 1U ^ (0U - (difference >> 31U));
}
constexpr std::uint32_t unfolded(std::uint32_t number) {
  return number >> 1U ^ (0U - (number & 1U));
}

}  // namespace lacuna::pipeline
