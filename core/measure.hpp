// What a tensor's values are. All that differs between measures is data in a MeasureSpec, so a new measure is
// one more row of `built_in_measures`.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <string_view>

namespace lacuna {

// How amounts are written for people. Each text follows a number and its SI prefix, as in "9.8 Gbit/s".
struct Unit {
  std::string_view symbol;  // joins the prefix
  std::string_view word;    // or stands apart from it
  double per_value = 1;     // units in one of the measure's values
  bool takes_prefix = true;
};

// What a measure's values are like, which decides how a departure is judged: traffic by how many times it has
// changed, latency by how much was added, and a ratio by how many of its samples were bad.
enum class MeasureKind : std::uint8_t { traffic, latency, ratio };

enum class Totals : std::uint8_t { sum, mean };

// The code of every measure that is not built in.
inline constexpr std::uint8_t declared_code = 255;

struct MeasureSpec {
  std::string_view name;
  std::uint8_t code = 0;  // stands for the measure in what is stored and sent, and so never changes
  MeasureKind kind = MeasureKind::traffic;
  double most = std::numeric_limits<double>::infinity();  // that a value can be; none is below zero
  std::string_view value_unit;                            // of the values as they are read and written
  Unit unit;
  Unit volume_unit;  // of a value times seconds, where totals are sums
  // Measures of one family show the same traffic, so what is wrong in several of them is one incident.
  std::string_view family = "traffic";
  // The model works on ln(value + offset), where the offset is this share of the pair's usual value.
  float offset_share = 0.2F;
  float least_jitter = 0;  // of a latency: no path is taken to be steadier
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

// Something that is probed between hosts: only a rise is bad, and a pair that is never probed has a value
// too.
constexpr MeasureSpec probed_measure(MeasureSpec spec) {
  spec.family = spec.name;
  spec.totals = Totals::mean;
  spec.unit.takes_prefix = false;
  if (spec.kind == MeasureKind::ratio) spec.most = 1;
  if (spec.kind == MeasureKind::latency) spec.offset_share = 0.05F;
  spec.fall_is_bad = spec.zero_is_outage = spec.unseen_is_idle = false;
  return spec;
}

// By code. `value` is in a trace's own unit, bytes and packets are per second, latency is in milliseconds,
// and loss is a share from 0 to 1.
inline constexpr std::array built_in_measures{
    MeasureSpec{.name = "value", .code = 0, .volume_unit = {.word = "(rate times seconds)"}},
    MeasureSpec{.name = "bytes",
                .code = 1,
                .value_unit = "bytes/s",
                .unit = {.symbol = "bit/s", .per_value = 8},
                .volume_unit = {.symbol = "B"}},
    MeasureSpec{.name = "packets",
                .code = 2,
                .value_unit = "packets/s",
                .unit = {.word = "packets/s"},
                .volume_unit = {.word = "packets"}},
    probed_measure({.name = "latency",
                    .code = 3,
                    .kind = MeasureKind::latency,
                    .value_unit = "ms",
                    .unit = {.word = "ms"},
                    .least_jitter = 0.1F}),
    probed_measure({.name = "loss",
                    .code = 4,
                    .kind = MeasureKind::ratio,
                    .value_unit = "ratio",
                    .unit = {.word = "%", .per_value = 100}}),
};

// Refers to a MeasureSpec, which must outlive it. Each measure has a model of its own.
class Measure {
 public:
  static const Measure value;
  static const Measure bytes;
  static const Measure packets;
  static const Measure latency;
  static const Measure loss;

  constexpr Measure() = default;
  explicit constexpr Measure(const MeasureSpec& spec) : spec_(&spec) {}

  constexpr const MeasureSpec* operator->() const { return spec_; }

  constexpr bool operator==(Measure other) const { return std::is_eq(*this <=> other); }
  constexpr std::strong_ordering operator<=>(Measure other) const {
    return spec_->code == declared_code && other->code == declared_code ? spec_->name <=> other->name
                                                                        : spec_->code <=> other->code;
  }

 private:
  const MeasureSpec* spec_ = built_in_measures.data();
};

inline constexpr Measure Measure::value{built_in_measures[0]};
inline constexpr Measure Measure::bytes{built_in_measures[1]};
inline constexpr Measure Measure::packets{built_in_measures[2]};
inline constexpr Measure Measure::latency{built_in_measures[3]};
inline constexpr Measure Measure::loss{built_in_measures[4]};

constexpr std::string_view name_of(Measure measure) {
  return measure->name;
}

}  // namespace lacuna
