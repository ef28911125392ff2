#include "pipeline/state/reading_rows.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "pipeline/state/columns.hpp"

namespace lacuna::pipeline {
namespace {

// After the pair's two columns, each holds a figure's difference from what the ones before it suggest.
enum ReadingColumn : std::uint8_t {
  observed = pair_columns,
  expected,
  low,
  high,
  score,
  share,
  column_count
};

// A float that is not negative, without its last bits. Such codes ascend as the floats do, and their
// differences measure ratios.
struct FloatCode {
  explicit FloatCode(Pair pair) : dropped_bits(pair.is_total() ? 0 : 16) {}

  std::uint32_t below(float value) const { return std::bit_cast<std::uint32_t>(value) >> dropped_bits; }
  std::uint32_t nearest(float value) const {
    return (std::bit_cast<std::uint32_t>(value) + (1U << dropped_bits) / 2) >> dropped_bits;
  }
  float value(std::uint32_t code) const { return std::bit_cast<float>(code << dropped_bits); }

  // Most scores are low, and then only their eighths are kept. None is rounded up, past a threshold.
  std::uint32_t score_code(float own) const {
    return own < low_score && dropped_bits > 0 ? static_cast<std::uint32_t>(own * 8) : below(own);
  }
  float score_value(std::uint32_t code) const {
    return code < 8 * low_score && dropped_bits > 0 ? static_cast<float>(code) / 8 : value(code);
  }

  static constexpr std::uint32_t low_score = 2;
  std::uint32_t dropped_bits;
};

// Each reading is a 32-bit destination and six floats.
std::vector<Reading> plain_readings(NodeId from, std::string_view row) {
  struct Stored {
    NodeId destination;
    std::array<float, 6> figures;
  };
  std::vector<Reading> readings;
  for (Stored stored{}; row.size() >= sizeof stored; row.remove_prefix(sizeof stored)) {
    std::memcpy(&stored, row.data(), sizeof stored);
    const auto& figures = stored.figures;
    readings.push_back(
        {{from, stored.destination}, figures[0], figures[1], figures[2], figures[3], figures[4], figures[5]});
  }
  return readings;
}

}  // namespace

std::string pack_readings(std::span<const Reading> readings) {
  std::vector columns(column_count, Column(readings.size()));
  Pair last;
  for (std::size_t at = 0; at < readings.size(); ++at) {
    const Reading& reading = readings[at];
    const FloatCode code(reading.pair);
    put_pair(columns, at, reading.pair, std::exchange(last, reading.pair));
    const std::uint32_t forecast = code.nearest(reading.expected);
    const std::uint32_t below = forecast - code.nearest(reading.low);
    columns[observed][at] =
        std::rotl(std::bit_cast<std::uint32_t>(reading.observed), 1);  // the exponent fills a byte
    columns[expected][at] = folded(forecast - code.nearest(reading.observed));
    columns[low][at] = below;
    columns[high][at] = folded(code.nearest(reading.high) - forecast - below);
    columns[score][at] = code.score_code(reading.score);
    columns[share][at] = reading.pair.is_total() ? code.below(reading.estimated_share)
                                                 : static_cast<std::uint32_t>(reading.estimated_share);
  }
  return pack_columns(columns);
}

std::vector<Reading> unpack_readings(std::int64_t row_number, std::string_view row) {
  if (row_number < packed_row_number({})) return plain_readings(static_cast<NodeId>(row_number), row);
  const std::vector<Column> columns = unpack_columns(row, column_count);
  std::vector<Reading> readings(columns.front().size());
  Pair last;
  for (std::size_t at = 0; at < readings.size(); ++at) {
    last = pair_at(columns, at, last);
    const FloatCode code(last);
    const auto value = std::bit_cast<float>(std::rotr(columns[observed][at], 1));
    const std::uint32_t forecast = code.nearest(value) + unfolded(columns[expected][at]);
    readings[at] = {.pair = last,
                    .observed = value,
                    .expected = code.value(forecast),
                    .low = code.value(forecast - columns[low][at]),
                    .high = code.value(forecast + columns[low][at] + unfolded(columns[high][at])),
                    .score = code.score_value(columns[score][at]),
                    .estimated_share = last.is_total() ? code.value(columns[share][at])
                                                       : static_cast<float>(columns[share][at])};
  }
  return readings;
}

}  // namespace lacuna::pipeline
