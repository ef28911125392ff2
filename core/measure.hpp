// What a tensor's values are. All that differs between measures is data in a MeasureSpec, so a new measure is
// one more row of `built_in_measures`.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace lacuna {

// How amounts are written for people. Each text follows a number and its SI prefix, as in "9.8 Gbit/s".
struct Unit {
  std::string_view symbol;  // joins the prefix
  std::string_view word;    // or stands apart from it
  double per_value = 1;     // units in one of the measure's values
};

enum class Totals : std::uint8_t { sum, mean };

struct MeasureSpec {
  std::string_view name;
  std::uint8_t code = 0;  // stands for the measure in what is stored and sent, and so never changes
  Unit unit;
  Unit volume_unit;  // of a value times seconds
  // Measures of one family show the same traffic, so what is wrong in several of them is one incident.
  std::string_view family = "traffic";
  // The model works on ln(value + offset), where the offset is this share of the pair's usual value.
  float offset_share = 0.2F;
  Totals totals = Totals::sum;
  bool rise_is_bad = true;
  bool fall_is_bad = true;
  bool zero_is_outage = true;  // a run of zeros is a black hole, and not just a low value
  bool unseen_is_idle = true;  // a pair that was never measured is zero, so its first value can be a flood

  constexpr bool is_bad(int direction) const { return direction > 0 ? rise_is_bad : fall_is_bad; }

  // The total of `count` pairs whose values add up to `sum`.
  constexpr double total(double sum, std::size_t count) const {
    return totals == Totals::mean && count > 0 ? sum / static_cast<double>(count) : sum;
  }
};

// By code. `value` is in a trace's own unit; the others are rates per second.
inline constexpr std::array built_in_measures{
    MeasureSpec{.name = "value", .code = 0, .volume_unit = {.word = "(rate times seconds)"}},
    MeasureSpec{.name = "bytes",
                .code = 1,
                .unit = {.symbol = "bit/s", .per_value = 8},
                .volume_unit = {.symbol = "B"}},
    MeasureSpec{
        .name = "packets", .code = 2, .unit = {.word = "packets/s"}, .volume_unit = {.word = "packets"}},
};

// Refers to a MeasureSpec, which must outlive it. Each measure has a model of its own.
class Measure {
 public:
  static const Measure value;
  static const Measure bytes;
  static const Measure packets;

  constexpr Measure() = default;
  explicit constexpr Measure(const MeasureSpec& spec) : spec_(&spec) {}

  constexpr const MeasureSpec* operator->() const { return spec_; }

  constexpr bool operator==(Measure other) const { return spec_->code == other->code; }
  constexpr auto operator<=>(Measure other) const { return spec_->code <=> other->code; }

 private:
  const MeasureSpec* spec_ = built_in_measures.data();
};

inline constexpr Measure Measure::value{built_in_measures[0]};
inline constexpr Measure Measure::bytes{built_in_measures[1]};
inline constexpr Measure Measure::packets{built_in_measures[2]};

constexpr std::string_view name_of(Measure measure) {
  return measure->name;
}

constexpr std::optional<Measure> parse_measure(std::string_view name) {
  for (const MeasureSpec& spec : built_in_measures) {
    if (spec.name == name) return Measure(spec);
  }
  return std::nullopt;
}

constexpr std::optional<Measure> measure_with_code(std::size_t code) {
  return code < built_in_measures.size() ? std::optional(Measure(built_in_measures[code])) : std::nullopt;
}

}  // namespace lacuna
