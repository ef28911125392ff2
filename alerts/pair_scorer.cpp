#include "alerts/pair_scorer.hpp"

#include <algorithm>
#include <cmath>

namespace lacuna::alerts {

namespace {

using namespace completion::lanes;
using completion::lane_count;
using completion::LaneMask;

// Scales remember this many times as long as norms do, since spikes are rare.
constexpr float scale_memory = 2.F;
constexpr float unrest_hours = 0.7F;
constexpr float unrest_share = 0.2F;
// A new pair is taken to be this noisy, with the weight of two bins.
constexpr float first_variance = 0.1F;
// One spike teaches a scale, and the unrest, no more than one of this many deviations would.
constexpr float scale_limit = 6.F;
constexpr float unrest_limit = 5.F;
// However steady a pair is, a change of a few percent is no incident.
constexpr float least_deviation = 0.08F;
// A step is mostly its smallest bin, so that one spike does not pass for several.
constexpr float least_bin_share = 0.7F;
// A move back toward the norm counts for this share, and for no more than the limit.
constexpr float return_share = 0.5F;
constexpr float return_limit = 0.4F;
constexpr float pooled_return_limit = 0.1F;
// The variance is raised to this power, not to a half: noisy pairs have the heavier tails.
constexpr float variance_power = 0.6F;
constexpr float size_power = 0.65F;
// Losing all of a small pair matters more than a change in it does.
constexpr float zero_size_power = 0.35F;
// A surge makes a small pair matter as one of this share of its rate does.
constexpr float surge_size_share = 0.2F;
constexpr float profile_doubt = 0.3F;

// Gains bring the tests to one scale. Most spikes last a single bin, and rises are commoner than falls.
constexpr float step_gain = 1.45F;
constexpr float single_bin_gain = 0.6F;
constexpr float fall_gain = 1.2F;
constexpr float ramp_gain = 1.95F;
constexpr float fade_gain = 0.7F;
constexpr float sampling_gain = 0.6F;

// The evidence at which a run of zeros reaches the threshold.
constexpr float zero_nats = 9.F;
// And that at which it is old news.
constexpr float old_zero_nats = 60.F;
constexpr float dip_share = 0.25F;
constexpr float zeros_per_dip = 0.02F;
// The square of a zero's departure, in the logarithm with its offset.
constexpr float zero_variance = 3.2F;

constexpr std::array<std::size_t, 2> ramp_quarters{8, 14};
// How much a ramp's departures from a straight line count against it.
constexpr float ramp_misfit = 3.F;
constexpr float ramp_limit = 2.F;

// In pairs that matter.
constexpr float small_network = 100.F;

// `a`, but no further from zero than `b` is on the same side.
Lanes no_further_than(Lanes a, Lanes b) {
  return a > 0 ? min(a, max(b, 0)) : max(a, min(b, 0));
}

Lanes discount_return(Lanes change, Lanes from_norm, float limit = return_limit) {
  const Lanes away = no_further_than(change, from_norm);
  return away + clip(return_share * (change - away), limit);
}

Lanes power(Lanes base, float exponent) {
  return exp(exponent * log(base));
}

Lanes standardise(Lanes change, Lanes variance) {
  return change / power(variance + least_deviation * least_deviation, variance_power) / 2;
}

template <std::size_t size>
void push_where(LaneMask mask, std::array<Lanes, size>& newest_first, Lanes value) {
  for (std::size_t age = size - 1; age > 0; --age) {
    newest_first[age] = mask ? newest_first[age - 1] : newest_first[age];
  }
  newest_first[0] = mask ? value : newest_first[0];
}

// The most that sampled counts can prove of a fall over this many bins: the root of their Poisson deviance.
Lanes sampling_limit(const Comparison& bin, Lanes fall, Lanes bins) {
  const Lanes expected = bin.expected / (bin.quantum + 1e-30F);
  const Lanes share =
      max(((bin.expected + bin.offset) * exp(fall) - bin.offset) / (bin.expected + 1e-30F), 1e-6F);
  const Lanes deviance = 2 * bins * min(expected, 1e6F) * max(1 - share + share * log(share), 0);
  return bin.quantum > 0 ? sampling_gain * sqrt(deviance) : all(1e6F);
}

}  // namespace

PairScorer::PairScorer(const completion::Pace& pace)
    : pace_(pace),
      keep_scale_(completion::keep_for(scale_memory * pace.memory)),
      keep_unrest_(completion::keep_for(unrest_hours * pace.hour)) {}

void PairScorer::score(const completion::Model& model) {
  const std::span<const Comparison> blocks = model.comparison();
  for (const std::uint32_t slot : model.freed_slots()) {
    completion::clear_lane(memories_[slot / lane_count], slot % lane_count);
  }
  memories_.resize(blocks.size());
  outcomes_.resize(blocks.size());
  Lanes rates{};
  Lanes busy{};
  for (const Comparison& bin : blocks) {
    rates += bin.usual;
    busy += one_if(bin.usual > 0);
  }
  typical_rate_ = sum(rates) / std::max(sum(busy), 1.F);
  const bool ends_quarter = (model.window().end() - BinIndex{}) % pace_.hours(0.25F) == 0;
  Lanes sizes{};
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    score_block(blocks[block], ends_quarter, memories_[block], outcomes_[block]);
    sizes += outcomes_[block].size;
  }
  const float crowd = crowding(sum(sizes) / small_network, pace_.hour);
  for (PairOutcome& outcome : outcomes_) outcome.score /= crowd;
}

void PairScorer::score_block(const Comparison& bin, bool ends_quarter, PairMemory& memory,
                             PairOutcome& outcome) const {
  // A lower bound counts only if it is high.
  const Lanes seen = one_if(bin.usual > 0) * (bin.seen + bin.at_least * one_if(bin.residual > bin.level));
  outcome.seen = seen;
  for (Lanes& valid : memory.valid) valid = bin.staleness > 0.5F ? Lanes{} : valid;
  const LaneMask is_first = memory.valid[0] == 0;
  push_where(seen > 0, memory.residuals, bin.residual);
  push_where(seen > 0, memory.levels, bin.level);
  push_where(seen > 0, memory.valid, all(1));
  for (Lanes& quarter : memory.quarters) quarter = is_first ? bin.level : quarter;
  memory.quarter.add(seen > 0 ? bin.residual : bin.level, all(1), 1);
  if (ends_quarter) test_ramp(bin, memory, outcome);

  outcome.score = memory.ramp_score = is_first ? Lanes{} : memory.ramp_score;
  outcome.test = all(ramp_test);
  const auto consider = [&](Lanes score, std::size_t test) {
    const LaneMask is_higher = abs(score) > abs(outcome.score);
    outcome.score = is_higher ? score : outcome.score;
    outcome.test = is_higher ? all(static_cast<float>(test)) : outcome.test;
  };
  for (std::size_t test = 0; test < step_bins.size(); ++test)
    consider(test_step(test, bin, memory, outcome), test);

  const float typical = typical_rate_ + 1e-30F;
  outcome.size = min(bin.usual / typical, 1);
  const Lanes size =
      max(outcome.size, min(surge_size_share * min(bin.value, 10 * bin.usual) / typical, 1)) + 1e-9F;
  outcome.score *= power(size, size_power);
  consider(-test_zeros(bin, memory) * power(size, zero_size_power), 1);
  outcome.score *= seen * one_if(bin.history >= static_cast<float>(pace_.warm_up()));
}

Lanes PairScorer::test_step(std::size_t test, const Comparison& bin, PairMemory& memory,
                            PairOutcome& outcome) const {
  Lanes level = bin.level;
  for (std::size_t age = 1; age < step_bins[test]; ++age)
    level = memory.valid[age] > 0 ? memory.levels[age] : level;
  Lanes least = bin.residual - level;
  Lanes total = least;
  Lanes bins = all(1);
  for (std::size_t age = 1; age < step_bins[test]; ++age) {
    const Lanes change = memory.residuals[age] - level;
    least = memory.valid[age] > 0 ? no_further_than(least, change) : least;
    total += memory.valid[age] * change;
    bins += memory.valid[age];
  }
  const Lanes step = least_bin_share * least + (1 - least_bin_share) * total / bins;

  const Lanes up = memory.up[test].toward(all(first_variance), 2);
  const Lanes down = memory.down[test].toward(all(first_variance), 2);
  const Lanes core = memory.core[test].toward(all(first_variance), 2);
  const Lanes habit = (up + down) / 4 + (step > 0 ? up : down) / 2 + 1e-4F;
  const Lanes doubt = unrest_share * memory.unrest.toward(Lanes{}, 1) + bin.gap_variance +
                      square(profile_doubt * bin.profile_slope);
  const Lanes variance = max(habit, bin.sampling_variance / bins) + doubt;
  if (test == 0) {
    outcome.spike_deviation = sqrt(up);
    memory.unrest.add(min(square(step), unrest_limit * unrest_limit * habit), bin.seen * outcome.seen,
                      keep_unrest_);
  }
  const Lanes taught = clip(step, scale_limit * sqrt(variance));
  const Lanes weight = bin.seen * outcome.seen;
  memory.up[test].add(2 * square(max(taught, 0)), weight, keep_scale_);
  memory.down[test].add(2 * square(min(taught, 0)), weight, keep_scale_);
  memory.core[test].add(min(square(step), 6 * core + 1e-3F), weight, keep_scale_);

  const Lanes departure = discount_return(step, step + level - bin.norm);
  outcome.departures[test] = departure;
  outcome.pooled_departures[test] = discount_return(step, step + level - bin.norm, pooled_return_limit);
  outcome.levels[test] = level;
  const Lanes chance_variance = max(bin.sampling_variance, zero_variance * memory.zero_chance.mean);
  outcome.core_variances[test] = max(core, chance_variance / bins) + doubt;
  const Lanes score =
      step_gain * standardise(departure, variance) * (bins > 1 ? all(1) : all(single_bin_gain));
  return score > 0 ? score : max(fall_gain * score, -sampling_limit(bin, min(step, 0), bins));
}

// Fits a straight line to the last quarters of an hour. A step fits it badly, and is left to the step tests.
void PairScorer::test_ramp(const Comparison& bin, PairMemory& memory, PairOutcome& outcome) const {
  push_where(~LaneMask{}, memory.quarters, memory.quarter.mean);
  memory.quarter = {};
  memory.ramp_score = Lanes{};
  const float keep = std::pow(keep_scale_, static_cast<float>(pace_.hours(0.25F)));
  for (std::size_t span = 0; span < ramp_quarters.size(); ++span) {
    const auto count = static_cast<float>(ramp_quarters[span]);
    Lanes total{};
    Lanes moment{};
    Lanes squares{};
    float spread = 0;
    for (std::size_t age = 0; age < ramp_quarters[span]; ++age) {
      const float time = 0.5F - static_cast<float>(age) / (count - 1);
      const Lanes value = memory.quarters[age] - memory.quarters[0];
      total += value;
      moment += time * value;
      squares += value * value;
      spread += time * time;
    }
    const Lanes rise = moment / spread;
    const Lanes misfit = max(squares - total * total / count - rise * moment, 0) / (count - 2);
    // Neighbouring quarters tell much the same, so the prior is given the weight of many.
    const Lanes habit = memory.rises[span].toward(all(3 * first_variance), 8);
    memory.rises[span].add(min(square(rise), ramp_limit * ramp_limit * (habit + 1e-3F)), bin.seen, keep);
    const Lanes departure = discount_return(rise, memory.quarters[0] - bin.norm);
    const Lanes score = standardise(departure, habit + ramp_misfit * misfit) *
                        (rise > 0 ? all(ramp_gain) : all(ramp_gain * fade_gain));
    const LaneMask is_higher = abs(score) >= abs(memory.ramp_score);
    memory.ramp_score = is_higher ? score : memory.ramp_score;
    outcome.departures[ramp_test] = is_higher ? departure : outcome.departures[ramp_test];
    const Lanes start = memory.quarters[0] + total / count - rise / 2;
    outcome.levels[ramp_test] = is_higher ? start : outcome.levels[ramp_test];
  }
}

// Each zero in a row is as unlikely as the pair's zeros and deep dips have been rare, or as its sampling
// makes it. Sampled traffic dips often before it first reaches zero, so this holds where the rate is not
// known.
Lanes PairScorer::test_zeros(const Comparison& bin, PairMemory& memory) const {
  const Lanes is_zero = one_if(bin.value <= 0);
  const Lanes chance = memory.zero_chance.mean + zeros_per_dip / (2 * memory.zero_chance.weight + 1);
  Lanes step = max(-log(chance) - 1, 0) * min(6 * bin.expected / (bin.usual + 1e-30F), 1);
  step = bin.quantum > 0 ? min(step, 0.5F * bin.expected / (bin.quantum + 1e-30F)) : step;
  // The forecast soon follows the zeros, so a run is judged by what was expected at its start.
  memory.zero_step = memory.zero_evidence > 0 ? memory.zero_step : step + 1e-6F;
  const Lanes sign = max(is_zero, zeros_per_dip * one_if(bin.value < dip_share * bin.expected));
  memory.zero_chance.add(sign, bin.seen * one_if(memory.zero_evidence < zero_nats), keep_scale_);
  const Lanes evidence = is_zero * (memory.zero_evidence + memory.zero_step);
  memory.zero_evidence = bin.seen > 0 ? evidence : memory.zero_evidence;
  return bin.seen * one_if(evidence < old_zero_nats) * evidence * (default_threshold / zero_nats);
}

Verdict PairScorer::verdict(std::uint32_t slot) const {
  const PairOutcome& block = outcome(slot);
  const std::size_t lane = slot % lane_count;
  const auto test = static_cast<std::size_t>(block.test[lane]);
  return {std::abs(block.score[lane]), block.score[lane] < 0 ? -1 : 1, test,
          std::abs(block.departures[test][lane])};
}

void PairScorer::forget_recent(std::uint32_t slot) {
  PairMemory& block = memories_[slot / lane_count];
  const std::size_t lane = slot % lane_count;
  for (Lanes& valid : block.valid) valid[lane] = 0;
  block.quarter.weight[lane] = 0;
  block.unrest.weight[lane] = 0;
  block.zero_evidence[lane] = 0;
}

}  // namespace lacuna::alerts
