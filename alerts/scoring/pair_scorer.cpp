#include "alerts/scoring/pair_scorer.hpp"

#include <algorithm>
#include <cmath>

#include "core/prefetch.hpp"

namespace lacuna::alerts {

namespace {

using namespace lanes;

constexpr struct PairTuning {
  // A test's usual variance is remembered this many times as long as a pair's normal level, since spikes are
  // rare.
  float variance_memory = 2.F;
  // A new pair is taken to be this noisy, with the weight of this many bins.
  float first_variance = 0.1F;
  float first_weight = 2.F;
  float least_variance = 1e-4F;
  // This share of the last hour's mean square adds to a test's variance.
  float volatility_hours = 0.7F;
  float volatility_share = 0.6F;
  // So does the square of this share of the daily profile's slope.
  float profile_doubt = 0.3F;
  // One spike teaches a variance, and the volatility, no more than one of this many deviations would.
  float variance_limit = 4.5F;
  float volatility_limit = 5.F;
  // The variance without spikes learns up to this many times itself, and this much more.
  float core_limit = 6.F;
  float least_growth = 1e-3F;
  // However steady a pair is, a change of a few percent is no incident.
  float least_deviation = 0.08F;
  // Bins from before a gap are left out of the tests once the forecast is this stale.
  float most_staleness = 0.5F;

  // A step is mostly its smallest bin, so that one spike does not pass for several.
  float least_bin_share = 0.85F;
  // A move back toward the long-term level counts for this share, and for no more than the limit.
  float return_share = 0.5F;
  float return_limit = 0.4F;
  float pooled_return_limit = 0.1F;
  // The variance is raised to this power, not to a half: noisy pairs have the heavier tails.
  float variance_power = 0.6F;
  // A pair smaller than a typical one is played down by this power of its size. Losing all of it matters more
  // than a change in it does.
  float size_power = 0.55F;
  float zero_size_power = 0.35F;
  // A surge, up to this many times the usual rate, makes a small pair matter as one of this share of its rate
  // does.
  float surge_size_limit = 10.F;
  float surge_size_share = 0.2F;
  // The size of a network whose scores are taken as they are, in pairs of a typical size.
  float small_network = 100.F;
  // Among this many busy pairs, the largest counts toward the typical size for no more than all the others
  // do.
  float many_pairs = 8.F;

  // Gains bring the tests to one scale. Most spikes last a single bin, a long step has more chances, and
  // rises are commoner than falls.
  float step_gain = 1.33F;
  float single_bin_gain = 0.45F;
  float long_gain = 0.88F;
  float fall_gain = 1.2F;
  float ramp_gain = 2.05F;
  float fade_gain = 0.55F;
  float sampling_gain = 0.6F;
  // A single bin lends this many times its score to another's alarm.
  float single_bin_support = 1.75F;
  // This many sampled packets prove anything.
  float many_samples = 1e6F;

  // The evidence at which a run of zeros reaches the threshold, and that at which it is old news.
  float zero_nats = 8.F;
  float old_zero_nats = 60.F;
  // A fall to this share of the expected is a dip, and makes a zero likelier as this part of a zero would.
  float dip_share = 0.25F;
  float zeros_per_dip = 0.02F;
  // A zero is full evidence unless the forecast is this many times below the usual rate.
  float quiet_ratio = 6.F;
  // With sampling, it is at most this many nats for each packet that was expected.
  float nats_per_sample = 0.5F;
  float least_zero_nats = 1e-6F;
  // The square of a zero's departure, in the logarithm with its offset.
  float zero_variance = 3.2F;

  // The spans over which a ramp is looked for.
  std::array<std::size_t, 2> ramp_quarters{8, 14};
  // Neighbouring quarters tell much the same, so the prior has the weight of many.
  float first_ramp_variance = 3 * first_variance;
  float first_ramp_weight = 8.F;
  // How much a ramp's departures from a straight line count against it.
  float ramp_misfit = 3.F;
  // One ramp teaches no more than one of this many deviations would.
  float ramp_limit = 2.F;
} pair_tuning;

Lanes discount_return(Lanes change, Lanes from_long_level, float limit = pair_tuning.return_limit) {
  const Lanes away = no_further_than(change, from_long_level);
  return away + clip(pair_tuning.return_share * (change - away), limit);
}

Lanes power(Lanes base, float exponent) {
  return exp(exponent * log(base));
}

Lanes variance_of(const Average& squares) {
  return squares.toward(all(pair_tuning.first_variance), pair_tuning.first_weight);
}

Lanes standardise(Lanes change, Lanes variance) {
  return change / 2 *
         power(variance + pair_tuning.least_deviation * pair_tuning.least_deviation,
               -pair_tuning.variance_power);
}

template <std::size_t size>
void push_where(LaneMask mask, std::array<Lanes, size>& newest_first, Lanes value) {
  for (std::size_t age = size - 1; age > 0; --age) {
    newest_first[age] = mask ? newest_first[age - 1] : newest_first[age];
  }
  newest_first[0] = mask ? value : newest_first[0];
}

// The most that sampled counts can prove of a fall over this many bins: the root of their Poisson deviance.
Lanes sampling_limit(const ForecastBlock& bin, Lanes fall, Lanes bins) {
  if (!any(bin.quantum > 0)) return all(pair_tuning.many_samples);
  const Lanes expected = bin.expected / (bin.quantum + tiny);
  const Lanes share = max(((bin.expected + bin.offset) * exp(fall) - bin.offset) / (bin.expected + tiny),
                          1 / pair_tuning.many_samples);
  const Lanes deviance =
      2 * bins * min(expected, pair_tuning.many_samples) * max(1 - share + share * log(share), 0);
  return bin.quantum > 0 ? pair_tuning.sampling_gain * sqrt(deviance) : all(pair_tuning.many_samples);
}

// One absurd value must not make every other pair look too small to matter.
float typical_rate_of(const ForecastFrame& frame) {
  Lanes largest{};
  Lanes others{};
  Lanes busy{};
  for (std::size_t block = 0; block < frame.block_count(); ++block) {
    const Lanes usual = frame.block(block).usual;
    others += min(usual, largest);
    largest = max(usual, largest);
    busy += one_if(usual > 0);
  }
  std::array leaders{largest[0], largest[1], largest[2], largest[3]};
  std::ranges::sort(leaders);
  const float rest = sum(others) + leaders[0] + leaders[1] + leaders[2];
  return (rest + (sum(busy) < pair_tuning.many_pairs ? leaders[3] : std::min(leaders[3], rest))) /
         std::max(sum(busy), 1.F);
}

}  // namespace

PairScorer::PairScorer(const TimeScales& scales)
    : scales_(scales),
      keep_variance_(keep_for(pair_tuning.variance_memory * scales.memory)),
      keep_volatility_(keep_for(pair_tuning.volatility_hours * scales.hour)) {}

void PairScorer::score(const ForecastFrame& frame, const Workers& workers, std::span<const Lanes> watched) {
  const std::size_t blocks = frame.block_count();
  for (const std::uint32_t slot : frame.freed_slots) {
    clear_lane(memories_[slot / lane_count], slot % lane_count);
  }
  memories_.resize(blocks);
  outcomes_.resize(blocks);
  typical_rate_ = typical_rate_of(frame);
  Lanes sizes{};
  for (std::size_t block = 0; block < blocks; ++block) sizes += size_of(frame.block(block).usual);
  const float factor = multiple_testing_factor(sum(sizes) / pair_tuning.small_network, scales_.hour);
  const bool ends_quarter = (frame.bin + 1 - BinIndex{}) % scales_.hours(quarter_hours) == 0;
  workers.for_each(blocks, blocks_per_group, [&](std::size_t block) {
    prefetch(memories_[std::min(block + 1, blocks - 1)]);
    prefetch(outcomes_[std::min(block + 1, blocks - 1)]);
    score_block(frame.block(block), frame.measure, ends_quarter, watched.empty() ? Lanes{} : watched[block],
                memories_[block], outcomes_[block]);
    outcomes_[block].score /= factor;
  });
}

LACUNA_LANES_KERNEL void PairScorer::score_block(const ForecastBlock& bin, Measure measure, bool ends_quarter,
                                                 Lanes watched, PairMemory& memory,
                                                 PairOutcome& outcome) const {
  // A lower bound counts only if it is high.
  const Lanes seen = one_if(bin.usual > 0) * (bin.seen + bin.at_least * one_if(bin.residual > bin.level));
  outcome.seen = seen;
  for (Lanes& valid : memory.valid) valid = bin.staleness > pair_tuning.most_staleness ? Lanes{} : valid;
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
  learn_volatility(memory, bin.seen * seen);
  for (std::size_t test = 0; test < step_bins.size(); ++test)
    consider(test_step(test, bin, memory, outcome), test);

  const float typical = typical_rate_ + tiny;
  outcome.size = size_of(bin.usual);
  const Lanes size = max(max(outcome.size, watched),
                         min(pair_tuning.surge_size_share *
                                 min(bin.value, pair_tuning.surge_size_limit * bin.usual) / typical,
                             1)) +
                     least_weight;
  const Lanes log_size = log(size);
  outcome.score *= exp(pair_tuning.size_power * log_size);
  if (measure->zero_is_outage) {
    const Lanes zeros = test_zeros(bin, memory);
    if (any(zeros > 0)) consider(-zeros * exp(pair_tuning.zero_size_power * log_size), 1);
  }
  outcome.score *= seen * one_if(bin.history >= static_cast<float>(scales_.warm_up()));
}

// It stays two bins behind, or a change would excuse itself.
void PairScorer::learn_volatility(PairMemory& memory, Lanes weight) const {
  constexpr std::size_t age = 2;
  const Lanes usual =
      (variance_of(memory.up[0]) + variance_of(memory.down[0])) / 2 + pair_tuning.least_variance;
  memory.volatility.add(min(square(memory.residuals[age] - memory.levels[age]),
                            pair_tuning.volatility_limit * pair_tuning.volatility_limit * usual),
                        weight * memory.valid[age], keep_volatility_);
}

Lanes PairScorer::test_step(std::size_t test, const ForecastBlock& bin, PairMemory& memory,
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
  const Lanes step = pair_tuning.least_bin_share * least + (1 - pair_tuning.least_bin_share) * total / bins;

  const Lanes up = variance_of(memory.up[test]);
  const Lanes down = variance_of(memory.down[test]);
  const Lanes core = variance_of(memory.core[test]);
  const Lanes usual = (up + down) / 4 + (step > 0 ? up : down) / 2 + pair_tuning.least_variance;
  const Lanes doubt = pair_tuning.volatility_share * memory.volatility.toward(Lanes{}, 1) + bin.gap_variance +
                      square(pair_tuning.profile_doubt * bin.profile_slope);
  const Lanes variance = max(usual, bin.sampling_variance / bins) + doubt;
  if (test == 0) outcome.spike_deviation = sqrt(up);
  const Lanes taught = clip(step, pair_tuning.variance_limit * sqrt(variance));
  const Lanes weight = bin.seen * outcome.seen;
  memory.up[test].add(2 * square(max(taught, 0)), weight, keep_variance_);
  memory.down[test].add(2 * square(min(taught, 0)), weight, keep_variance_);
  memory.core[test].add(min(square(step), pair_tuning.core_limit * core + pair_tuning.least_growth), weight,
                        keep_variance_);

  const Lanes departure = discount_return(step, step + level - bin.long_level);
  outcome.departures[test] = departure;
  outcome.pooled_departures[test] =
      discount_return(step, step + level - bin.long_level, pair_tuning.pooled_return_limit);
  outcome.levels[test] = level;
  const Lanes chance_variance =
      max(bin.sampling_variance, pair_tuning.zero_variance * memory.zero_chance.mean);
  outcome.core_variances[test] = max(core, chance_variance / bins) + doubt;
  const Lanes score = pair_tuning.step_gain * standardise(departure, variance) *
                      (bins > 2   ? all(pair_tuning.long_gain)
                       : bins > 1 ? all(1)
                                  : all(pair_tuning.single_bin_gain));
  return score > 0 ? score : max(pair_tuning.fall_gain * score, -sampling_limit(bin, min(step, 0), bins));
}

// Fits a straight line to the last quarters of an hour. A step fits it badly, and is left to the step tests.
void PairScorer::test_ramp(const ForecastBlock& bin, PairMemory& memory, PairOutcome& outcome) const {
  push_where(~LaneMask{}, memory.quarters, memory.quarter.mean);
  memory.quarter = {};
  memory.ramp_score = Lanes{};
  const float keep = std::pow(keep_variance_, static_cast<float>(scales_.hours(quarter_hours)));
  for (std::size_t span = 0; span < pair_tuning.ramp_quarters.size(); ++span) {
    const auto count = static_cast<float>(pair_tuning.ramp_quarters[span]);
    Lanes total{};
    Lanes moment{};
    Lanes squares{};
    float spread = 0;
    for (std::size_t age = 0; age < pair_tuning.ramp_quarters[span]; ++age) {
      const float time = 0.5F - static_cast<float>(age) / (count - 1);
      const Lanes value = memory.quarters[age] - memory.quarters[0];
      total += value;
      moment += time * value;
      squares += value * value;
      spread += time * time;
    }
    const Lanes rise = moment / spread;
    const Lanes misfit = max(squares - total * total / count - rise * moment, 0) / (count - 2);
    const Lanes usual =
        memory.rises[span].toward(all(pair_tuning.first_ramp_variance), pair_tuning.first_ramp_weight);
    memory.rises[span].add(min(square(rise), pair_tuning.ramp_limit * pair_tuning.ramp_limit *
                                                 (usual + pair_tuning.least_growth)),
                           bin.seen, keep);
    const Lanes departure = discount_return(rise, memory.quarters[0] - bin.long_level);
    const Lanes score =
        standardise(departure, usual + pair_tuning.ramp_misfit * misfit) *
        (rise > 0 ? all(pair_tuning.ramp_gain) : all(pair_tuning.ramp_gain * pair_tuning.fade_gain));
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
Lanes PairScorer::test_zeros(const ForecastBlock& bin, PairMemory& memory) const {
  const Lanes is_zero = one_if(bin.value <= 0);
  const Lanes chance =
      memory.zero_chance.mean + pair_tuning.zeros_per_dip / (2 * memory.zero_chance.weight + 1);
  Lanes step = max(-log(chance) - 1, 0) * min(pair_tuning.quiet_ratio * bin.expected / (bin.usual + tiny), 1);
  step =
      bin.quantum > 0 ? min(step, pair_tuning.nats_per_sample * bin.expected / (bin.quantum + tiny)) : step;
  // The forecast soon follows the zeros, so a run is judged by what was expected at its start.
  memory.zero_step = memory.zero_evidence > 0 ? memory.zero_step : step + pair_tuning.least_zero_nats;
  const Lanes sign =
      max(is_zero, pair_tuning.zeros_per_dip * one_if(bin.value < pair_tuning.dip_share * bin.expected));
  memory.zero_chance.add(sign, bin.seen * one_if(memory.zero_evidence < pair_tuning.zero_nats),
                         keep_variance_);
  const Lanes evidence = is_zero * (memory.zero_evidence + memory.zero_step);
  memory.zero_evidence = bin.seen > 0 ? evidence : memory.zero_evidence;
  return bin.seen * one_if(evidence < pair_tuning.old_zero_nats) * evidence *
         (default_threshold / pair_tuning.zero_nats);
}

SeriesScore PairScorer::score_of(std::uint32_t slot) const {
  const PairOutcome& block = outcome(slot);
  const std::size_t lane = slot % lane_count;
  const auto test = static_cast<std::size_t>(block.test[lane]);
  const float score = std::abs(block.score[lane]);
  return {score, block.score[lane] < 0 ? -1 : 1, test, std::abs(block.departures[test][lane]),
          test == 0 ? pair_tuning.single_bin_support * score : score};
}

void PairScorer::forget_recent(std::uint32_t slot) {
  PairMemory& block = memories_[slot / lane_count];
  const std::size_t lane = slot % lane_count;
  for (Lanes& valid : block.valid) valid[lane] = 0;
  block.quarter.weight[lane] = 0;
  block.volatility.weight[lane] = 0;
  block.zero_evidence[lane] = 0;
}

}  // namespace lacuna::alerts
