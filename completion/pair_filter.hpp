// Each pair's own part of the forecast. With y = ln(rate + offset),
//
//     y = shared term + daily profile + level + noise.
//
// The level is a blend of averages with short and long memories, weighted by how well each has been
// forecasting this pair. While a pair is not measured, each average fades into the next slower one.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "completion/lanes.hpp"
#include "completion/pace.hpp"

namespace lacuna::completion {

// One bin of a block of pairs, against a forecast that had not seen it.
struct Comparison {
  // What came in. `seen` and `at_least` are 1 or 0: measured, and measured only as a lower bound.
  Lanes value{};
  Lanes quantum{};
  Lanes seen{};
  Lanes at_least{};

  // Rates. `estimate` also knows what the other pairs did in this bin.
  Lanes expected{};
  Lanes low{};
  Lanes high{};
  Lanes estimate{};
  Lanes usual{};
  Lanes offset{};
  Lanes peak{};  // the highest of the last days, fading

  // Logarithms. The residual is y less the baseline; the next three are forecasts of it.
  Lanes baseline{};
  Lanes moved{};  // the part of the baseline that the other pairs revealed in this bin
  Lanes residual{};
  Lanes level{};
  Lanes slow_level{};  // of the last few hours
  Lanes norm{};        // of the last few days
  Lanes variance{};    // of residual − level
  Lanes sampling_variance{};
  Lanes gap_variance{};   // what not having been measured lately adds
  Lanes profile_slope{};  // from knot to knot

  Lanes history{};    // measured bins behind the forecast
  Lanes staleness{};  // 0 if the last bins were measured, toward 1 after a long gap
};

// Where a bin falls between the knots of the daily profile.
struct TimeOfDay {
  static constexpr std::size_t knots = 48;

  TimeOfDay(const Pace& pace, BinIndex bin);

  std::size_t before = 0;
  std::size_t after = 0;
  float share_after = 0;
};

class PairFilter {
 public:
  static constexpr std::size_t level_count = 4;

  // The same for every pair, so worked out once.
  struct Rates {
    explicit Rates(const Pace& pace);

    std::array<float, level_count> keep_level;
    float keep_long;
    float keep_carry;
    float keep_profile;
    float profile_weight;  // of a bin at a knot; 0 if there is no daily cycle to learn
  };

  // Fills in all of `bin` but what came in.
  void forecast(Comparison& bin, Lanes shared, TimeOfDay time) const;

  // Takes in how far the shared term has moved since forecast().
  static void move_baseline(Comparison& bin, Lanes change);

  void learn(const Comparison& bin, TimeOfDay time, const Rates& rates);

  // Lets bins pass in which nothing was measured.
  void skip(float bins, const Rates& rates);

  // Adds what was gathered for the daily profile to the knots that time has moved past.
  void turn(TimeOfDay from, TimeOfDay to, const Rates& rates);

  // When a refit moves the shared term by `change`, the baseline follows over some hours, not at once.
  void absorb(Lanes change) { carry_ -= change; }

  // Falls back on a pair's norm, as if its last hours had not been measured.
  void forget_recent(std::size_t lane);

  // Takes this rate, or else a pair's last measurement, as its normal from now on.
  void rebase(std::size_t lane, std::optional<float> rate);

  Lanes offset() const;
  Lanes last_value() const { return last_value_; }

 private:
  std::array<Lanes, level_count> levels() const;
  Lanes profile(TimeOfDay time) const;
  Lanes profile_trust() const;
  void learn_profile(const Comparison& bin, Lanes weight, TimeOfDay time, const Rates& rates);
  void learn_usual(const Comparison& bin, Lanes weight, const Rates& rates);

  std::array<Average, level_count> levels_;  // the fastest first
  std::array<Average, level_count> misses_;  // of each level as a forecast
  Average error_;                            // absolute, of the blend
  Average usual_;
  Average profile_match_;
  Average profile_power_;
  Lanes run_{};  // about how many bins in a row were outliers to one side; signed
  Lanes carry_{};
  Lanes peak_{};
  Lanes history_{};
  Lanes last_value_{};
  Lanes last_baseline_{};
  std::array<Average, 2> gathered_;  // today, for the knots before and after now
  std::array<Average, TimeOfDay::knots> profile_;
};

}  // namespace lacuna::completion
