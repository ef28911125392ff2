#include "pipeline/state/columns.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "pipeline/state/database.hpp"
#include "pipeline/state/packing.hpp"

namespace lacuna::pipeline {

constexpr std::size_t number_bytes = sizeof(Column::value_type);

std::string pack_columns(std::span<const Column> columns) {
  const std::size_t length = columns.front().size();
  std::string bytes(columns.size() * number_bytes * length, '\0');
  char* next = bytes.data();
  for (const Column& column : columns) {
    const std::uint32_t used_bits = std::reduce(column.begin(), column.end(), 0U, std::bit_or{});
    for (std::size_t shift = 0; shift < 8 * number_bytes; shift += 8, next += length) {
      if ((used_bits >> shift & 0xFFU) == 0) continue;
      std::ranges::transform(column, next,
                             [shift](std::uint32_t number) { return static_cast<char>(number >> shift); });
    }
  }
  return compress(bytes, length);
}

std::vector<Column> unpack_columns(std::string_view packed, std::size_t count) {
  const std::string bytes = decompress(packed);
  if (bytes.size() % (count * number_bytes) != 0) throw DamageError("columns have unlike lengths");
  std::vector columns(count, Column(bytes.size() / count / number_bytes));
  const char* next = bytes.data();
  for (Column& column : columns) {
    for (std::size_t byte = 0; byte < number_bytes; ++byte) {
      for (std::uint32_t& number : column)
        number |= std::uint32_t{static_cast<std::uint8_t>(*next++)} << (8 * byte);
    }
  }
  return columns;
}

}  // namespace lacuna::pipeline
