#include "completion/estimates/live_estimator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "completion/tensor/scaling.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct EstimatorTuning {
  // This many blocks of pairs are held back at a time, each for up to this long. Where an hour has more bins
  // than this, fewer give as many examples.
  std::size_t most_held_back = 64;
  float longest_hold_hours = 12;
  float enough_bins_an_hour = 12;
  std::size_t least_held_back = 16;
  // A pair's traits are remembered this many times as long as its normal level is.
  float trait_memory = 3;
  // In the logarithm: what a new pair's noise is taken to be.
  float first_noise = 0.1F;
  // What a part of the hour adds is learnt up to this many times the noise, and shrunk as if this many more
  // bins had shown nothing.
  float phase_limit = 3;
  float phase_prior = 10;
  // No estimate is more than this many times both the pair's peak and its last value.
  float headroom = 2;
  // A normal error's mean size, in standard deviations.
  float mean_error = 0.8F;
} estimator_tuning;

std::size_t example_blocks(const TimeScales& scales) {
  const float share = std::min(estimator_tuning.enough_bins_an_hour / scales.hour, 1.F);
  return std::max(static_cast<std::size_t>(share * estimator_tuning.most_held_back),
                  estimator_tuning.least_held_back);
}

constexpr Side no_side;

// A group's features stay in a core's second cache.
constexpr std::size_t estimator_group_blocks = 64;

}  // namespace

Lanes LiveEstimator::Anchor::value_of(const ForecastBlock& bin) const {
  return side.has_seen() ? log(bin.value + offset + least_offset) - bin.baseline - level : Lanes{};
}

Lanes LiveEstimator::Anchor::rate_of(Lanes value, const ForecastBlock& bin) const {
  return max(exp(value + bin.baseline + level) - offset, 0);
}

Lanes LiveEstimator::Anchor::median_rate_of(Lanes value, const ForecastBlock& bin) const {
  return min(rate_of(value, bin),
             estimator_tuning.headroom * max(bin.peak, rate_of(side.nearest.value, bin)));
}

LiveEstimator::LiveEstimator(Measure measure, const TimeScales& scales)
    : scales_(scales),
      rates_(measure, scales),
      step_(scales.hour),
      keep_traits_(keep_for(estimator_tuning.trait_memory * scales.memory)),
      keep_phases_(keep_for(estimator_tuning.trait_memory * scales.memory / hour_phases)),
      training_(measure->kind) {}

void LiveEstimator::add(const ForecastFrame& frame, std::span<const PairFilter> filters,
                        const Loadings& loadings, const Workers& workers,
                        std::vector<LiveEstimate>& estimates) {
  blocks_.resize(frame.block_count());
  dynamics_.resize(blocks_.size());
  told_.resize(blocks_.size());
  seen_.resize(blocks_.size());
  estimates.resize(blocks_.size() * lane_count);
  for (const std::uint32_t slot : frame.freed_slots) {
    forget_anchor(slot);
    clear_lane(blocks_[slot / lane_count], slot % lane_count);
  }
  const std::int64_t elapsed = frame.bin - std::exchange(last_bin_, frame.bin).value_or(frame.bin - 1);
  if (blocks_.empty()) return;
  if (elapsed > 1) skip(static_cast<float>(elapsed - 1));
  const double hours = (static_cast<double>(frame.bin - BinIndex{}) + 0.5) / scales_.day * 24;
  Present now{frame, loadings,
              static_cast<std::size_t>((hours - std::floor(hours)) * hour_phases) % hour_phases};

  workers.for_groups(blocks_.size(), estimator_group_blocks,
                     [&](std::size_t first, std::size_t end) { forecast(now, first, end, estimates); });
  weigh_peers(now, workers);
  now.peers = peers_.add_up(told_, seen_, loadings, workers);
  std::vector<Example> tried = examples(now, workers);
  for (HeldBack& held : held_back_) held.anchor.side.skip(traits_of(held.block), step_);
  workers.for_groups(blocks_.size(), estimator_group_blocks, [&](std::size_t first, std::size_t end) {
    estimate(now, first, end, estimates);
    for (std::size_t block = first; block < end; ++block) learn(now, block, filters[block]);
  });
  hold_back(frame.bin);
  training_.add(std::move(tried));
}

Traits LiveEstimator::traits_of(std::size_t block) const {
  return blocks_[block].regression.traits(dynamics_[block], estimator_tuning.first_noise);
}

Surroundings LiveEstimator::surroundings_of(const Present& now, std::size_t block, Sight sight) const {
  const PairState& state = blocks_[block];
  const auto told = [&](std::size_t other) { return told_[other]; };
  Surroundings own(sight == Sight::same_bin ? peers_.of(block, now.peers, told, seen_[block], now.loadings)
                                            : state.last_peers,
                   now.frame.block(block).baseline,
                   state.phases[now.phase].toward(Lanes{}, estimator_tuning.phase_prior));
  own.has_old_peers = sight == Sight::earlier_bins;
  return own;
}

Features LiveEstimator::features(const Anchor& anchor, const Present& now, std::size_t block,
                                 Sight sight) const {
  Features own = features_of(anchor.side, no_side, surroundings_of(now, block, sight), traits_of(block),
                             nullptr, scales_.hour);
  own.deviation =
      max(own.deviation, estimator_tuning.mean_error * sqrt(now.frame.block(block).sampling_variance));
  return own;
}

void LiveEstimator::skip(float bins) {
  const Side::Step step(scales_.hour, bins);
  for (std::size_t block = 0; block < blocks_.size(); ++block) {
    dynamics_[block] = blocks_[block].dynamics.dynamics(scales_.hour);
    blocks_[block].anchor.side.skip(traits_of(block), step);
    blocks_[block].dynamics.restart();
  }
  for (HeldBack& held : held_back_) held.anchor.side.skip(traits_of(held.block), step);
}

// The weights change slowly and the tensor's equations depend on them, so they are renewed only every hour.
void LiveEstimator::weigh_peers(const Present& now, const Workers& workers) {
  const bool has_lost_pairs = !now.frame.freed_slots.empty();
  if (has_lost_pairs) peers_ = {};
  if (has_lost_pairs || peers_.pair_count() != now.frame.pairs.size()) {
    peers_.set_pairs(now.frame.pairs, blocks_.size(), workers);
    are_peers_weighed_ = false;
  }
  const bool is_due = (now.frame.bin - BinIndex{}) % scales_.hours(1) == 0;
  if (std::exchange(are_peers_weighed_, true) && !is_due) return;
  std::vector<Lanes> weights(blocks_.size());
  workers.for_each(blocks_.size(), blocks_per_group, [&](std::size_t block) {
    if (is_due) {
      const Traits traits = traits_of(block);
      blocks_[block].peer_weight = Peers::weight_of(traits.spread, traits.count);
    }
    weights[block] = blocks_[block].peer_weight;
  });
  peers_.set_weights(std::move(weights), now.loadings, workers);
}

// Also notes each block's dynamics, and what it tells its peers.
LACUNA_LANES_KERNEL void LiveEstimator::forecast(const Present& now, std::size_t first, std::size_t end,
                                                 std::span<LiveEstimate> estimates) {
  std::vector<Features> group;
  group.reserve(end - first);
  for (std::size_t block = first; block < end; ++block) {
    dynamics_[block] = blocks_[block].dynamics.dynamics(scales_.hour);
    group.push_back(features(blocks_[block].anchor, now, block, Sight::earlier_bins));
  }
  for (std::size_t block = first; const Quantiles& own : training_.network().predict(group)) {
    const Anchor& anchor = blocks_[block].anchor;
    const ForecastBlock bin = now.frame.block(block);
    const LaneMask is_known = anchor.side.has_seen();
    const Lanes expected = is_known ? anchor.median_rate_of(own.median, bin) : bin.expected;
    const Lanes low = is_known ? min(anchor.rate_of(own.low, bin), expected) : bin.low;
    const Lanes high = is_known ? anchor.rate_of(own.high, bin) : bin.high;
    for (std::size_t lane = 0; lane < lane_count; ++lane)
      estimates[block * lane_count + lane] = {expected[lane], low[lane], high[lane], expected[lane]};
    seen_[block] = bin.seen;
    const Peers::Kind leaders = Peers::leaders(now.loadings);
    const Lanes move =
        blocks_[block].last_peers.values[leaders] - anchor.side.covariate_states[leaders].forecast();
    told_[block] = Peers::value_told(anchor.value_of(bin), bin.seen, anchor.side.values.forecast() + move,
                                     blocks_[block].regression.spread());
    ++block;
  }
}

void LiveEstimator::estimate(const Present& now, std::size_t first, std::size_t end,
                             std::span<LiveEstimate> estimates) const {
  std::vector<std::size_t> wanted;
  for (std::size_t block = first; block < end; ++block) {
    if (any(blocks_[block].anchor.side.has_seen() & (seen_[block] == 0))) wanted.push_back(block);
  }
  std::vector<Features> group;
  group.reserve(wanted.size());
  for (const std::size_t block : wanted)
    group.push_back(features(blocks_[block].anchor, now, block, Sight::same_bin));
  const std::vector<Quantiles> predicted = training_.network().predict(group);
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    const Anchor& anchor = blocks_[wanted[index]].anchor;
    const Lanes rates = anchor.median_rate_of(predicted[index].median, now.frame.block(wanted[index]));
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      if (anchor.side.has_seen()[lane] != 0)
        estimates[wanted[index] * lane_count + lane].estimate = rates[lane];
    }
  }
}

// An example is a measured pair, as seen from its true side or from one that was held back. Half of them are
// forecasts.
std::vector<Example> LiveEstimator::examples(const Present& now, const Workers& workers) const {
  // A large network's true sides take turns.
  const std::size_t stride = blocks_.size() / example_blocks(scales_) + 1;
  const std::uint64_t first_turn = mixed_bits(static_cast<std::uint64_t>(now.frame.bin));
  std::vector<Example> examples(2 * held_back_.size());
  (blocks_.size() > estimator_group_blocks ? workers : Workers())
      .for_each(examples.size(), estimator_group_blocks / 2, [&](std::size_t turn) {
        const bool is_held_back = turn % 2 == 0;
        const std::size_t block =
            is_held_back ? held_back_[turn / 2].block : first_turn % stride + turn / 2 * stride;
        if (block >= blocks_.size()) return;
        const Anchor& anchor = is_held_back ? held_back_[turn / 2].anchor : blocks_[block].anchor;
        const ForecastBlock bin = now.frame.block(block);
        const LaneMask is_example = anchor.side.has_seen() & (bin.seen > 0);
        if (!any(is_example)) return;
        const Sight sight = mixed_bits(first_turn + turn) % 2 == 0 ? Sight::same_bin : Sight::earlier_bins;
        const Features own = features(anchor, now, block, sight);
        examples[turn] = {own, anchor.value_of(bin),
                          one_if(is_example) * (anchor.median_rate_of(own.estimate, bin) + anchor.offset),
                          one_if(bin.value > 0)};
      });
  return examples;
}

LACUNA_LANES_KERNEL void LiveEstimator::learn(const Present& now, std::size_t block,
                                              const PairFilter& filter) {
  prefetch(blocks_[std::min(block + 1, blocks_.size() - 1)], offsetof(PairState, phases));
  PairState& state = blocks_[block];
  Anchor& anchor = state.anchor;
  const ForecastBlock bin = now.frame.block(block);
  const Lanes seen = bin.seen * one_if(filter.usual() > 0);
  const Lanes known = anchor.side.has_seen() ? seen : Lanes{};
  const Lanes value = anchor.value_of(bin);
  const Surroundings surroundings = surroundings_of(now, block, Sight::same_bin);
  const Covariates& covariates = surroundings.covariates;
  const Traits traits = traits_of(block);
  const Innovations innovations = anchor.side.pass(value, seen, covariates, traits, step_);
  state.regression.learn(value, known, covariates, innovations, keep_traits_);
  state.dynamics.learn(value, known, scales_.hour, keep_traits_);
  const Lanes departure = value + anchor.level - filter.slow_level();
  state.phases[now.phase].add(clip(departure, estimator_tuning.phase_limit * traits.noise), known,
                              keep_phases_);
  std::copy_n(covariates.begin(), Peers::count, state.last_peers.values.begin());
  state.last_peers.measured_shares = surroundings.measured_shares;

  // The filter has just moved the offset and the level that values are measured from.
  anchor.offset = seen > 0 ? filter.offset(rates_) : anchor.offset;
  anchor.level = seen > 0 ? filter.long_level() : anchor.level;
  anchor.side.shift(seen * (anchor.value_of(bin) - value));
}

// The lengths are spread evenly in the logarithm. Two irrational steps spread both draws without a pattern.
void LiveEstimator::hold_back(BinIndex bin) {
  constexpr std::array steps{0.7548776662466927, 0.5698402909980532};
  held_back_.resize(std::min(blocks_.size(), example_blocks(scales_)), {.until = bin});
  for (HeldBack& held : held_back_) {
    if (held.until > bin) continue;
    const auto draw = [count = static_cast<double>(++draws_)](double step) {
      return std::fmod(count * step, 1);
    };
    held.block = static_cast<std::uint32_t>(draw(steps[0]) * static_cast<double>(blocks_.size()));
    held.until =
        bin + std::llround(std::pow(estimator_tuning.longest_hold_hours * scales_.hour, draw(steps[1])));
    held.anchor = blocks_[held.block].anchor;
  }
}

void LiveEstimator::forget_anchor(std::uint32_t slot) {
  if (slot / lane_count >= blocks_.size()) return;
  clear_lane(blocks_[slot / lane_count].anchor, slot % lane_count);
  for (HeldBack& held : held_back_) {
    if (held.block == slot / lane_count) clear_lane(held.anchor, slot % lane_count);
  }
}

}  // namespace lacuna::completion
