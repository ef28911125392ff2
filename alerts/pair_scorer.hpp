// How surprising each pair is.
//
// A pair takes several tests: has it stepped away from its forecast for one, two or four bins, has it been
// moving steadily for hours, and has it gone to zero? Each result is set against what that test usually
// gives for that pair, so one that spikes by habit needs a larger spike. Small pairs are played down.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "alerts/verdict.hpp"
#include "completion/lanes.hpp"
#include "completion/model.hpp"

namespace lacuna::alerts {

using completion::Average;
using completion::Comparison;
using completion::Lanes;

inline constexpr std::size_t trail_length = 16;
using Trail = std::array<Lanes, trail_length>;  // newest first

// What is remembered of a block of pairs.
struct PairMemory {
  // The last measured bins, newest first: each residual, its forecast, and 1 if it is recent enough to count.
  Trail residuals{};
  std::array<Lanes, step_bins.back()> levels{};
  std::array<Lanes, step_bins.back()> valid{};

  // The mean squares of each step test's results: upward, downward, and without the spikes.
  std::array<Average, step_bins.size()> up;
  std::array<Average, step_bins.size()> down;
  std::array<Average, step_bins.size()> core;
  Average unrest;  // of the last hour or so

  Trail quarters{};  // mean residuals, by quarter of an hour
  Average quarter;
  std::array<Average, 2> rises;  // the mean squares of the ramp test's, over its two spans
  Lanes ramp_score{};

  Average zero_chance;    // of a zero in the ordinary way
  Lanes zero_step{};      // what each zero of this run adds
  Lanes zero_evidence{};  // against the run of zeros so far being chance, in nats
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
};

class PairScorer {
 public:
  explicit PairScorer(const completion::Pace& pace);

  // Scores the bin that the model has just compared, and learns the tests' scales from it.
  void score(const completion::Model& model);

  Verdict verdict(std::uint32_t slot) const;
  const PairMemory& memory(std::uint32_t slot) const { return memories_[slot / completion::lane_count]; }
  const PairOutcome& outcome(std::uint32_t slot) const { return outcomes_[slot / completion::lane_count]; }

  // The mean usual rate of the pairs that carry anything.
  float typical_rate() const { return typical_rate_; }

  // Leaves the bins so far out of a pair's tests.
  void forget_recent(std::uint32_t slot);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(memories_, outcomes_, typical_rate_);
  }

 private:
  Lanes test_step(std::size_t test, const Comparison& bin, PairMemory& memory, PairOutcome& outcome) const;
  void test_ramp(const Comparison& bin, PairMemory& memory, PairOutcome& outcome) const;
  Lanes test_zeros(const Comparison& bin, PairMemory& memory) const;
  void score_block(const Comparison& bin, bool ends_quarter, PairMemory& memory, PairOutcome& outcome) const;

  completion::Pace pace_;
  float keep_scale_;
  float keep_unrest_;
  std::vector<PairMemory> memories_;
  std::vector<PairOutcome> outcomes_;
  float typical_rate_ = 0;
};

}  // namespace lacuna::alerts
