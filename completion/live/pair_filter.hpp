// Each pair's own part of the forecast. With y = ln(rate + offset),
//
//     y = daily cycle + level + noise.
//
// The daily cycle is the one that the tensor gives the pair, bent toward the pair's own profile as far as
// that has history and has been coming true.
//
// The level is a blend of averages with short and long memories, weighted by how well each has been
// forecasting this pair. While a pair is not measured, each average fades into the next slower one.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "core/forecast.hpp"
#include "core/lanes.hpp"
#include "core/prefetch.hpp"
#include "core/time_scales.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

// Where a bin falls between the knots of the daily profile.
struct TimeOfDay {
  static constexpr std::size_t knots = 48;

  TimeOfDay(const TimeScales& scales, BinIndex bin);

  std::size_t before = 0;
  std::size_t after = 0;
  float share_after = 0;
};

class PairFilter {
 public:
  static constexpr std::size_t level_count = 4;

  // The same for every pair, so worked out once.
  struct Rates {
    Rates(Measure measure, const TimeScales& scales);

    float offset_share;
    // The share of its past that each average keeps in a bin.
    std::array<float, level_count> keep_level;
    float keep_long;

    float keep_profile;
    float profile_weight;  // of a bin at a knot; 0 if there is no daily cycle to learn
  };

  // Fills in all of `bin` but what came in.
  void forecast(ForecastBlock& bin, TimeOfDay time, const Rates& rates) const;

  void learn(const ForecastBlock& bin, TimeOfDay time, const Rates& rates);

  // Lets bins pass in which nothing was measured.
  void skip(float bins, const Rates& rates);

  // Adds what was gathered for the daily profile to the knots that time has moved past.
  void commit_profile(TimeOfDay from, TimeOfDay to, const Rates& rates);

  // Follows the tensor's daily cycle by one move. Moves are added up, so that no refit makes a forecast jump.
  void follow_cycle(Lanes move, const Rates& rates) {
    cycle_ = cycle_ * rates.keep_long + move + lanes::least_value;
  }

  // Adds this to the baseline, as a part of the tensor's cycle that the profile has had no part in.
  void start_cycle(Lanes term);

  // Falls back on a pair's long-term level, as if its last hours had not been measured.
  void forget_recent(std::size_t lane);

  // Takes this rate, or else a pair's last measurement, as its normal from now on.
  void rebase(std::size_t lane, std::optional<float> rate, const Rates& rates);

  // The residual's means over the last days, and over the last hours.
  Lanes long_level() const { return levels_.back().mean; }
  Lanes slow_level() const { return levels_[level_count - 2].mean; }
  Lanes offset(const Rates& rates) const;
  Lanes last_value() const { return last_value_; }
  Lanes usual() const { return usual_.mean; }
  Lanes measured_bins() const { return history_; }

  // For a pass over all filters. Their profiles hold them so far apart that the processor would not fetch
  // the next by itself.
  [[gnu::always_inline]] static void prefetch_after(std::span<const PairFilter> filters, std::size_t block,
                                                    TimeOfDay time) {
    constexpr std::size_t lead = 2;
    const PairFilter& next = filters[std::min(block + lead, filters.size() - 1)];
    prefetch(next, offsetof(PairFilter, profile_) + sizeof(Average));
    prefetch(next.profile_[time.before]);
    prefetch(next.profile_[time.after]);
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(levels_, misses_, error_, usual_, profile_match_, profile_power_, run_, cycle_, peak_, history_,
            last_value_, last_baseline_, gathered_, profile_);
  }

 private:
  std::array<Lanes, level_count> levels() const;
  Lanes blend(const std::array<Lanes, level_count>& level) const;
  Lanes profile(TimeOfDay time) const;  // what it adds to the tensor's cycle
  Lanes profile_trust() const;
  void learn_profile(const ForecastBlock& bin, Lanes weight, TimeOfDay time, const Rates& rates);
  void learn_usual(const ForecastBlock& bin, Lanes weight, const Rates& rates);

  std::array<Average, level_count> levels_;  // the fastest first
  std::array<Average, level_count> misses_;  // of each level as a forecast
  Average error_;                            // absolute, of the blend
  Average usual_;
  Average profile_match_;  // the mean of profile × what came
  Average profile_power_;  // and of profile²
  Lanes run_{};            // about how many bins in a row were outliers to one side; signed
  Lanes cycle_{};
  Lanes peak_{};
  Lanes history_{};
  Lanes last_value_{};
  Lanes last_baseline_{};
  std::array<Average, 2> gathered_;  // today, for the knots before and after now
  std::array<Average, TimeOfDay::knots> profile_;
};

// Moves filters on from one bin to a later one, before they forecast it.
void advance(std::span<PairFilter> filters, const TimeScales& scales, BinIndex from, BinIndex to,
             const PairFilter::Rates& rates, const Workers& workers);

}  // namespace lacuna::completion
