// The forecast frame: one measure's bin beside a forecast that had not seen it. It is all that detection
// knows of the model.
//
// Each pair has a slot, and each quantity is a flat array by slot. With y = ln(value + offset),
//
//     y = baseline + residual,
//
// where the baseline is what the pair shares with other pairs and with other days, and the residual is the
// pair's own. `level` is the forecast of the residual, so residual − level is the forecast's error.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "core/lanes.hpp"
#include "core/measure.hpp"
#include "core/node.hpp"
#include "core/time.hpp"

namespace lacuna {

// The frame's quantities, as whole arrays, as a block of Lanes, or as one pair's numbers.
template <typename Field>
struct ForecastFields {
  // What came in.
  Field value{};
  Field quantum{};   // as in a Cell
  Field seen{};      // 1 if the value was measured, and else 0
  Field at_least{};  // 1 if it was measured only as a lower bound

  // In the measure's unit.
  Field expected{};
  Field low{};  // the 90% interval
  Field high{};
  Field usual{};  // the mean of the last days; 0 for a pair that has never carried anything
  Field offset{};
  Field peak{};  // the highest value of the last days, fading

  // In the logarithm.
  Field baseline{};
  Field residual{};
  Field level{};
  Field long_level{};         // the residual's mean over the last days
  Field variance{};           // of the forecast's error
  Field sampling_variance{};  // what packet sampling alone would give
  Field gap_variance{};       // what it adds that the pair has not been measured lately
  Field profile_slope{};      // how fast the daily profile is changing, per half hour

  Field history{};    // the number of measured bins behind the forecast
  Field staleness{};  // 0 if the last bins were measured, and toward 1 after a long gap
};

// Calls `visit` once for each quantity, with that field of every argument.
template <typename Visit, typename... Fields>
[[gnu::always_inline]] inline void for_each_field(Visit visit, Fields&... of) {
  visit(of.value...), visit(of.quantum...), visit(of.seen...), visit(of.at_least...);
  visit(of.expected...), visit(of.low...), visit(of.high...);
  visit(of.usual...), visit(of.offset...), visit(of.peak...);
  visit(of.baseline...), visit(of.residual...), visit(of.level...), visit(of.long_level...);
  visit(of.variance...), visit(of.sampling_variance...), visit(of.gap_variance...),
      visit(of.profile_slope...);
  visit(of.history...), visit(of.staleness...);
}

using ForecastBlock = ForecastFields<Lanes>;

inline constexpr std::uint32_t no_slot = UINT32_MAX;

struct PairSlot {
  Pair pair;
  std::uint32_t slot = no_slot;
};

struct PairForecast : PairSlot, ForecastFields<float> {
  std::size_t lane() const { return slot % lane_count; }
  bool is_measured() const { return seen > 0; }
  // A lower bound counts as a measurement where it says more than the forecast does.
  bool is_counted() const { return is_measured() || (at_least > 0 && value > expected); }
  float observed() const { return is_counted() ? value : expected; }
};

struct ForecastFrame {
  Measure measure;
  BinIndex bin{};
  std::size_t measured_bins = 0;  // in the model's window
  bool warming_up = true;
  std::vector<PairSlot> pairs;             // every pair that the model knows, ascending
  std::vector<std::uint32_t> freed_slots;  // whose pairs left in this bin; new pairs may have them already
  ForecastFields<std::vector<float>> columns;

  std::size_t block_count() const { return columns.value.size() / lane_count; }

  void resize(std::size_t blocks) {
    for_each_field([&](std::vector<float>& column) { column.resize(blocks * lane_count); }, columns);
  }

  // The accessors are always inlined, so that a caller reads only the columns that it uses.
  [[gnu::always_inline]] ForecastBlock block(std::size_t index) const {
    ForecastBlock result;
    for_each_field(
        [&](Lanes& to, const std::vector<float>& from) {
          std::memcpy(&to, &from[index * lane_count], sizeof to);
        },
        result, columns);
    return result;
  }

  void set_block(std::size_t index, const ForecastBlock& block) {
    for_each_field([&](std::vector<float>& to,
                       const Lanes& from) { std::memcpy(&to[index * lane_count], &from, sizeof from); },
                   columns, block);
  }

  // All zero for a pair that has no slot.
  [[gnu::always_inline]] PairForecast at(PairSlot known) const {
    PairForecast result{known, {}};
    if (known.slot == no_slot) return result;
    for_each_field([&](float& to, const std::vector<float>& from) { to = from[known.slot]; }, result,
                   columns);
    return result;
  }
  [[gnu::always_inline]] PairForecast at(Pair pair) const { return at({pair, slot_of(pair)}); }

  std::uint32_t slot_of(Pair pair) const {
    const auto found = first_from(pair);
    return found != pairs.end() && found->pair == pair ? found->slot : no_slot;
  }

  // Calls visit(PairForecast) for each known pair in a scope, in ascending order.
  template <typename Visit>
  void for_each_pair(Pair scope, Visit visit) const {
    const auto lowest = [](NodeId node) { return node == any_node ? NodeId{} : node; };
    for (auto next = first_from({lowest(scope.origin), lowest(scope.destination)}); next != pairs.end();
         ++next) {
      if (covers(scope, next->pair)) {
        visit(at(*next));
      } else if (scope.origin != any_node) {
        return;
      }
    }
  }

 private:
  std::vector<PairSlot>::const_iterator first_from(Pair pair) const {
    return std::ranges::lower_bound(pairs, pair.key(), {},
                                    [](const PairSlot& known) { return known.pair.key(); });
  }
};

}  // namespace lacuna
