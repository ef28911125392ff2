#include "completion/estimates/live_estimator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct EstimatorTuning {
  // This many blocks of pairs are held back at a time, each for up to this long. Where an hour has more bins
  // than this, fewer give as many examples.
  std::size_t most_held_back = 128;
  float longest_hold_hours = 12;
  float enough_bins_an_hour = 12;
  std::size_t least_held_back = 16;
  // The regression remembers this many times as long as a pair's normal level does.
  float regression_memory = 3;
  // An example counts by its pair's size, up to this many typical pairs.
  float largest_size = 3;
  // A measurement counts as a move of up to this many deviations. The rest of it is a burst.
  float burst_deviations = 2;
  // A slope on the peers' moves is shrunk to zero as if the peers had also made moves with this sum of
  // squares that the pair did not follow.
  float slope_prior = 0.05F;
  float largest_slope = 3;
  // What a part of the hour adds is shrunk as if this many more bins had shown nothing.
  float phase_prior = 10;
} estimator_tuning;

// Until something is learnt, a pair follows its daily cycle.
constexpr GapRegression::Features prior_coefficients{1, 1};

GapRegression::Features lane_of(std::span<const Lanes> block, std::size_t lane) {
  GapRegression::Features features{};
  std::ranges::transform(block, features.begin(), [&](Lanes feature) { return feature[lane]; });
  return features;
}

// The pair's value without what is too far from its forecast. Its profile stays in, since a pair that follows
// it may be missing at the same hours every day, and have no profile for them.
Lanes steady_value(const ForecastBlock& bin) {
  return bin.baseline + bin.level +
         clip(bin.residual - bin.level, estimator_tuning.burst_deviations * sqrt(bin.variance));
}

std::size_t example_blocks(const TimeScales& scales) {
  const float share = std::min(estimator_tuning.enough_bins_an_hour / scales.hour, 1.F);
  return std::max(static_cast<std::size_t>(share * estimator_tuning.most_held_back),
                  estimator_tuning.least_held_back);
}

}  // namespace

LiveEstimator::LiveEstimator(Measure measure, const TimeScales& scales)
    : scales_(scales), rates_(measure, scales), regression_(prior_coefficients) {}

std::vector<LiveEstimate> LiveEstimator::add(const ForecastFrame& frame, std::span<const PairFilter> filters,
                                             const SharedTerm& shared, const Workers& workers) {
  blocks_.resize(frame.block_count());
  for (const std::uint32_t slot : frame.freed_slots) {
    forget_anchor(slot);
    clear_lane(blocks_[slot / lane_count], slot % lane_count);
  }
  const std::int64_t elapsed = frame.bin - std::exchange(last_bin_, frame.bin).value_or(frame.bin - 1);
  if (blocks_.empty()) return {};
  const double hours = (static_cast<double>(frame.bin - BinIndex{}) + 0.5) / scales_.day * 24;
  const auto phase = static_cast<std::size_t>((hours - std::floor(hours)) * hour_phases) % hour_phases;

  const TimeOfDay time(scales_, frame.bin);
  std::vector<Surroundings> now(blocks_.size());
  std::vector<Lanes> moves(blocks_.size());
  workers.for_each(blocks_.size(), blocks_per_group, [&](std::size_t block) {
    PairFilter::prefetch_after(filters, block, time);
    const PairState& state = blocks_[block];
    const ForecastBlock bin = frame.block(block);
    now[block].cycle = filters[block].cycle();
    now[block].profile = bin.baseline - now[block].cycle;
    now[block].phase = state.phases[phase].toward(Lanes{}, estimator_tuning.phase_prior);
    for (std::size_t peers = 0; peers < PeerMoves::count; ++peers) {
      const Lanes weight = state.squares[peers].weight;
      now[block].slopes[peers] = clip(state.products[peers].mean * weight /
                                          (state.squares[peers].mean * weight + estimator_tuning.slope_prior),
                                      estimator_tuning.largest_slope);
    }
    moves[block] = bin.seen * state.anchor.is_set * (steady_value(bin) - state.last);
  });
  const auto for_each_anchor = [&](const auto& visit) {
    workers.for_each(blocks_.size(), blocks_per_group,
                     [&](std::size_t block) { visit(blocks_[block].anchor, block); });
    for (HeldBack& held : held_back_) visit(held.anchor, held.block);
  };

  for_each_anchor([&](Anchor& anchor, std::size_t /*block*/) { anchor.age += static_cast<float>(elapsed); });
  std::vector<LiveEstimate> estimates = forecast(frame, now, workers);
  for_each_example(frame, now,
                   [&](float gap, const GapRegression::Features& features, float move, float deviation,
                       float /*weight*/) { regression_.calibrate(gap, features, move, deviation); });
  const std::vector<PeerMoves::Block> peers = peer_moves_.of(frame, moves, shared, workers);
  for_each_anchor([&](Anchor& anchor, std::size_t block) {
    std::ranges::transform(anchor.peers, peers[block], anchor.peers.begin(), std::plus{});
  });
  estimate(frame, now, estimates, workers);

  for_each_example(frame, now,
                   [&](float gap, const GapRegression::Features& features, float move, float deviation,
                       float weight) { regression_.add(gap, features, move, deviation, weight); });
  if ((frame.bin - BinIndex{}) % scales_.hours(1) == 0)
    regression_.solve(keep_for(estimator_tuning.regression_memory * scales_.memory / scales_.hour));

  workers.for_each(blocks_.size(), blocks_per_group, [&](std::size_t block) {
    PairFilter::prefetch_after(filters, block, time);
    learn(blocks_[block], frame.block(block), now[block], filters[block], phase);
  });
  hold_back(frame.bin);
  return estimates;
}

LiveEstimator::BlockFeatures LiveEstimator::features_of(const Anchor& anchor, const Surroundings& now) {
  BlockFeatures features{now.profile - anchor.profile, now.cycle - anchor.cycle, now.phase, anchor.phase,
                         anchor.deviation};
  constexpr std::size_t named = 5;
  static_assert(named + standing_count + 2 * std::size_t{PeerMoves::count} == GapRegression::feature_count);
  auto* next = std::ranges::copy(anchor.standing, &features[named]).out;
  next = std::ranges::copy(anchor.peers, next).out;
  std::ranges::transform(anchor.peers, now.slopes, next, std::multiplies{});
  return features;
}

std::vector<LiveEstimate> LiveEstimator::forecast(const ForecastFrame& frame,
                                                  std::span<const Surroundings> now,
                                                  const Workers& workers) const {
  std::vector<LiveEstimate> estimates(blocks_.size() * lane_count);
  workers.for_each(blocks_.size(), blocks_per_group, [&](std::size_t block) {
    const Anchor& anchor = blocks_[block].anchor;
    const ForecastBlock bin = frame.block(block);
    const auto [move, below, above] = regression_.predict(anchor.age, features_of(anchor, now[block]));
    const Lanes level = anchor.level + move;
    const Lanes deviation = sqrt(max(square(anchor.deviation), bin.sampling_variance));
    const auto rate_or = [&](Lanes reach, Lanes fallback) {
      return anchor.is_set > 0 ? max(exp(level + reach * deviation) - anchor.offset, 0) : fallback;
    };
    const Lanes expected = rate_or(Lanes{}, bin.expected);
    const Lanes low = rate_or(-below, bin.low);
    const Lanes high = rate_or(above, bin.high);
    for (std::size_t lane = 0; lane < lane_count; ++lane)
      estimates[block * lane_count + lane] = {expected[lane], low[lane], high[lane], bin.expected[lane]};
  });
  return estimates;
}

void LiveEstimator::estimate(const ForecastFrame& frame, std::span<const Surroundings> now,
                             std::span<LiveEstimate> estimates, const Workers& workers) const {
  workers.for_each(blocks_.size(), blocks_per_group, [&](std::size_t block) {
    const Anchor& anchor = blocks_[block].anchor;
    const Lanes wanted = anchor.is_set * (1 - frame.block(block).seen);
    if (sum(wanted) == 0) return;
    const Lanes move = regression_.predict(anchor.age, features_of(anchor, now[block])).move;
    const Lanes rates = max(exp(anchor.level + move) - anchor.offset, 0);
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      if (wanted[lane] > 0) estimates[block * lane_count + lane].estimate = rates[lane];
    }
  });
}

void LiveEstimator::for_each_example(const ForecastFrame& frame, std::span<const Surroundings> now,
                                     const ExampleVisitor& visit) const {
  Lanes rates{};
  for (std::size_t block = 0; block < blocks_.size(); ++block) rates += frame.block(block).usual;
  const float typical = sum(rates) / static_cast<float>(frame.pairs.size() + 1) + tiny;
  const auto try_anchor = [&](const Anchor& anchor, std::size_t block) {
    const ForecastBlock bin = frame.block(block);
    const BlockFeatures features = features_of(anchor, now[block]);
    const Lanes moves = log(bin.value + anchor.offset + tiny) - anchor.level;
    const Lanes sizes =
        anchor.is_set * bin.seen * min(exp(anchor.level) / typical, estimator_tuning.largest_size);
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      if (sizes[lane] > 0)
        visit(anchor.age[lane], lane_of(features, lane), moves[lane], anchor.deviation[lane], sizes[lane]);
    }
  };
  for (const HeldBack& held : held_back_) try_anchor(held.anchor, held.block);
  // The true gaps are examples too. A large network takes turns.
  const std::size_t stride = blocks_.size() / example_blocks(scales_) + 1;
  for (std::size_t block = static_cast<std::size_t>(frame.bin) % stride; block < blocks_.size();
       block += stride)
    try_anchor(blocks_[block].anchor, block);
}

void LiveEstimator::learn(PairState& state, const ForecastBlock& bin, const Surroundings& now,
                          const PairFilter& filter, std::size_t phase) const {
  const Lanes seen = bin.seen * one_if(bin.usual > 0);
  const Lanes steady = steady_value(bin);
  for (std::size_t kind = 0; kind < PeerMoves::count; ++kind) {
    const Lanes weight = seen * state.anchor.is_set;
    state.products[kind].add((steady - state.last) * state.anchor.peers[kind], weight, rates_.keep_long);
    state.squares[kind].add(square(state.anchor.peers[kind]), weight, rates_.keep_long);
  }

  state.last = seen > 0 ? steady : state.last;

  const PairFilter::Standing own = filter.standing();
  const Lanes offset = filter.offset(rates_);
  const Lanes deviation = sqrt(bin.variance - min(bin.gap_variance, bin.variance / 2));
  const Lanes latest = log(bin.value + offset) - bin.baseline - own.blend;
  const Lanes steady_part = clip(latest, estimator_tuning.burst_deviations * deviation);
  state.phases[phase].add(
      clip(latest + own.blend - own.levels[2], estimator_tuning.burst_deviations * deviation), seen,
      keep_for(estimator_tuning.regression_memory * scales_.memory / hour_phases));
  const Lanes below_usual = own.levels[3] - own.blend;
  const Anchor fresh{
      .is_set = all(1),
      .offset = offset,
      .level = bin.baseline + own.blend,
      .deviation = deviation,
      .standing =
          {// Its levels.
           own.levels[0] - own.blend, own.levels[1] - own.blend, own.levels[2] - own.blend, below_usual,
           // A small departure, and a fall, last longer than a large one and a rise.
           clip(below_usual, own.misses[3]), min(below_usual, 0),
           // A pair whose slow levels forecast it well returns to them sooner.
           below_usual * own.misses[2] / own.misses[3],
           (own.levels[2] - own.blend) * own.misses[0] / own.misses[2],
           // Its last value, and the burst in it, up and down.
           steady_part, max(latest - steady_part, 0), min(latest - steady_part, 0)},
      .profile = now.profile,
      .cycle = now.cycle,
      .phase = now.phase};
  state.anchor = choose_lanes(seen > 0, fresh, state.anchor);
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
  blocks_[slot / lane_count].anchor.is_set[slot % lane_count] = 0;
  for (HeldBack& held : held_back_) {
    if (held.block == slot / lane_count) held.anchor.is_set[slot % lane_count] = 0;
  }
}

}  // namespace lacuna::completion
