#include "pipeline/state/reading_rows.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "pipeline/state/columns.hpp"

namespace lacuna::pipeline {
namespace {

// These follow the pair's two columns.
enum ReadingColumn : std::uint8_t {
  observed = pair_columns,
  expected,  // its code, less that of what was observed
  below,     // how far the interval reaches, as a share of the forecast
  above,     // its code, less likely_above()
  score,
  share,
  column_count
};

// A float without its last bits. The codes of floats that are not negative ascend as the floats do, and their
// differences measure ratios.
struct FloatCode {
  std::uint32_t below(float value) const { return std::bit_cast<std::uint32_t>(value) >> dropped_bits; }
  std::uint32_t nearest(float value) const {
    return (std::bit_cast<std::uint32_t>(value) + (1U << dropped_bits) / 2) >> dropped_bits;
  }
  float value(std::uint32_t code) const { return std::bit_cast<float>(code << dropped_bits); }

  int dropped_bits = 0;
};

constexpr FloatCode reach_code{20};  // within a sixteenth
constexpr FloatCode fine_code{16};   // within 0.4%

// A forecast is kept to within 0.8%, or a sixteenth of its interval's reach if that is less.
FloatCode forecast_code(std::uint32_t reach) {
  const int exponent = static_cast<int>(reach >> 3U & 0xFFU) - 127;
  return {std::clamp(reach_code.dropped_bits + exponent, 0, 17)};
}

// An interval often reaches as many times up as down.
std::uint32_t likely_above(std::uint32_t below_code) {
  constexpr float least_rest = 0.25F;
  const float reach = reach_code.value(below_code);
  return reach > 0 && reach <= 1 ? reach_code.nearest(reach / std::max(1 - reach, least_rest)) : 0;
}

// What an interval's reach is a share of.
float scale_of(float forecast) {
  return forecast > 0 ? forecast : 1;
}

// Most scores are low, and then only their eighths are kept. None is rounded up, past a threshold.
constexpr std::uint32_t low_score = 2;

std::uint32_t score_code(float value) {
  return value < low_score ? static_cast<std::uint32_t>(value * 8) : fine_code.below(value);
}
float score_value(std::uint32_t code) {
  return code < 8 * low_score ? static_cast<float>(code) / 8 : fine_code.value(code);
}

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
    put_pair(columns, at, reading.pair, std::exchange(last, reading.pair));
    const float scale = scale_of(reading.expected);
    columns[below][at] = reach_code.nearest((reading.expected - reading.low) / scale);
    columns[above][at] = folded(reach_code.nearest((reading.high - reading.expected) / scale) -
                                likely_above(columns[below][at]));
    const FloatCode code = forecast_code(columns[below][at]);
    columns[observed][at] =
        std::rotl(std::bit_cast<std::uint32_t>(reading.observed), 1);  // the exponent fills a byte
    columns[expected][at] = folded(code.nearest(reading.expected) - code.nearest(reading.observed));
    columns[score][at] = score_code(reading.score);
    columns[share][at] = reading.pair.is_total() ? fine_code.nearest(reading.estimated_share)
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
    const FloatCode code = forecast_code(columns[below][at]);
    const auto value = std::bit_cast<float>(std::rotr(columns[observed][at], 1));
    const float forecast = code.value(code.nearest(value) + unfolded(columns[expected][at]));
    const float scale = scale_of(forecast);
    readings[at] = {.pair = last,
                    .observed = value,
                    .expected = forecast,
                    .low = forecast - scale * reach_code.value(columns[below][at]),
                    .high = forecast + scale * reach_code.value(likely_above(columns[below][at]) +
                                                                unfolded(columns[above][at])),
                    .score = score_value(columns[score][at]),
                    .estimated_share = last.is_total() ? fine_code.value(columns[share][at])
                                                       : static_cast<float>(columns[share][at])};
  }
  return readings;
}

}  // namespace lacuna::pipeline
