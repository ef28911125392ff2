// How surprising each pair is.
//
// A pair takes several tests: has it stepped away from its forecast for one, two or four bins, has it been
// moving steadily for hours, and has it gone to zero? Each result is set against what that test usually
// gives for that pair, so one that often spikes needs a larger spike. Small pairs are played down.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "alerts/scoring/series_score.hpp"
#include "core/forecast.hpp"
#include "core/time_scales.hpp"
#include "core/workers.hpp"

namespace lacuna::alerts {

inline constexpr std::size_t recent_bins = 16;
using RecentLanes = std::array<Lanes, recent_bins>;  // newest first

// What is remembered of a block of pairs.
struct PairMemory {
  // The last measured bins, newest first: each residual, its forecast, and 1 if it is recent enough to count.
  RecentLanes residuals{};
  std::array<Lanes, step_bins.back()> levels{};
  std::array<Lanes, step_bins.back()> valid{};

  // The mean squares of each step test's results: upward, downward, and without the spikes.
  std::array<Average, step_bins.size()> up;
  std::array<Average, step_bins.size()> down;
  std::array<Average, step_bins.size()> core;
  Average volatility;  // of the last hour or so

  RecentLanes quarters{};  // mean residuals, by quarter of an hour
  Average quarter;
  std::array<Average, 2> rises;  // the mean squares of the ramp test's, over its two spans
  Lanes ramp_score{};

  Average zero_chance;    // of a zero in the ordinary way
  Lanes zero_step{};      // what each zero of this run adds
  Lanes zero_evidence{};  // against the run of zeros so far being chance, in nats

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(residuals, levels, valid, up, down, core, volatility, quarters, quarter, rises, ramp_score,
            zero_chance, zero_step, zero_evidence);
  }
};

// A block of pairs in the bin last scored.
struct PairOutcome {
  std::array<Lanes, test_count> departures{};               // in the logarithm
  std::array<Lanes, test_count> levels{};                   // the residual before the change
  std::array<Lanes, step_bins.size()> pooled_departures{};  // what the pair adds to its totals' tests
  std::array<Lanes, step_bins.size()> core_variances{};
  Lanes spike_deviation{};  // of a single bin, upward
  Lanes seen{};
  Lanes size{};   // over a typical pair's, and at most 1
  Lanes score{};  // signed
  Lanes test{};

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(departures, levels, pooled_departures, core_variances, spike_deviation, seen, size, score, test);
  }
};

class PairScorer {
 public:
  explicit PairScorer(const TimeScales& scales);

  // Scores a frame, and learns the tests' usual variances from it. `watched` is empty, or has by block a 1
  // for each pair that is never played down.
  void score(const ForecastFrame& frame, const Workers& workers = {}, std::span<const Lanes> watched = {});

  SeriesScore score_of(std::uint32_t slot) const;
  const PairMemory& memory(std::uint32_t slot) const { return memories_[slot / lane_count]; }
  const PairOutcome& outcome(std::uint32_t slot) const { return outcomes_[slot / lane_count]; }

  // The mean usual rate of the pairs that carry anything.
  float typical_rate() const { return typical_rate_; }

  // Leaves the bins so far out of a pair's tests.
  void forget_recent(std::uint32_t slot);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(memories_, outcomes_, typical_rate_);
  }

 private:
  Lanes size_of(Lanes usual) const { return lanes::min(usual / (typical_rate_ + lanes::tiny), 1); }
  void learn_volatility(PairMemory& memory, Lanes weight) const;
  Lanes test_step(std::size_t test, const ForecastBlock& bin, PairMemory& memory, PairOutcome& outcome) const;
  void test_ramp(const ForecastBlock& bin, PairMemory& memory, PairOutcome& outcome) const;
  Lanes test_zeros(const ForecastBlock& bin, PairMemory& memory) const;
  void score_block(const ForecastBlock& bin, Measure measure, bool ends_quarter, Lanes watched,
                   PairMemory& memory, PairOutcome& outcome) const;

  TimeScales scales_;
  float keep_variance_;
  float keep_volatility_;
  std::vector<PairMemory> memories_;
  std::vector<PairOutcome> outcomes_;
  float typical_rate_ = 0;
};

}  // namespace lacuna::alerts
