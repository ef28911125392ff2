#include "alerts/scorer.hpp"

#include <algorithm>
#include <cmath>

namespace lacuna::alerts {

namespace {

using namespace completion::lanes;
using completion::lane_count;
using completion::LaneMask;

constexpr float unrest_hours = 1.F;
constexpr float least_deviation = 0.03F;
constexpr float first_deviation = 0.5F;
constexpr float learning_limit = 6.F;
constexpr float pooling_limit = 2.5F;
constexpr float total_gain = 1.3F;
constexpr float base_threshold = 6.F;

Lanes variance_of(const Scorer::Scale& scale, Lanes result, float prior) {
  const Lanes up = scale.up.toward(all(prior), 2);
  const Lanes down = scale.down.toward(all(prior), 2);
  return 0.25F * (up + down) + 0.5F * (result > 0 ? up : down);
}

void learn(Scorer::Scale& scale, Lanes result, Lanes weight, float keep) {
  scale.up.add(2 * square(max(result, 0)), weight, keep);
  scale.down.add(2 * square(min(result, 0)), weight, keep);
}

template <std::size_t size>
void push(std::array<Lanes, size>& newest_first, Lanes value) {
  std::shift_right(newest_first.begin(), newest_first.end(), 1);
  newest_first[0] = value;
}

}  // namespace

Scorer::Scorer(const completion::Pace& pace)
    : pace_(pace),
      keep_scale_(completion::keep_for(pace.memory)),
      keep_unrest_(completion::keep_for(unrest_hours * pace.hour)) {}

void Scorer::score(const completion::Model& model, std::size_t node_count) {
  const std::span<const Comparison> blocks = model.comparison();
  for (const std::uint32_t slot : model.freed_slots()) forget(slot);
  pairs_.resize(blocks.size());
  outcomes_.resize(blocks.size());
  Lanes rates{};
  Lanes busy{};
  for (const Comparison& bin : blocks) {
    rates += bin.usual;
    busy += one_if(bin.usual > 0);
  }
  typical_rate_ = sum(rates) / std::max(sum(busy), 1.F);
  Lanes weighty{};
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    score_pairs(blocks[block], pairs_[block], outcomes_[block]);
    weighty += square(outcomes_[block].weight);
  }
  weighty_pairs_ = sum(weighty);
  score_totals(model, node_count);
}

void Scorer::score_pairs(const Comparison& bin, PairMemory& memory, PairOutcome& outcome) const {
  const Lanes seen = one_if(bin.usual > 0) * (bin.seen + bin.at_least * one_if(bin.residual > bin.level));
  push(memory.residuals, seen > 0 ? bin.residual : bin.level);
  push(memory.seen, seen);
  push(memory.levels, bin.level);
  outcome.weight = sqrt(min(bin.usual / (typical_rate_ + 1e-30F), 1));
  outcome.score = Lanes{};
  const Lanes ready = one_if(bin.history >= static_cast<float>(pace_.warm_up()));
  const Lanes unrest = memory.unrest.toward(Lanes{}, 1);
  for (std::size_t test = 0; test < test_count; ++test) {
    const std::size_t bins = step_bins[std::min(test, ramp_test - 1)];
    const Lanes level = test == ramp_test ? bin.slow_level : memory.levels[bins - 1];
    Lanes least = bin.residual - level;
    for (std::size_t age = 1; age < bins; ++age) {
      const Lanes step = memory.residuals[age] - level;
      least =
          memory.seen[age] > 0 ? (least > 0 ? min(least, max(step, 0)) : max(least, min(step, 0))) : least;
    }
    const Lanes variance = variance_of(memory.scales[test], least, first_deviation * first_deviation);
    const Lanes deviation =
        sqrt(max(variance + 0.3F * unrest, bin.sampling_variance) + least_deviation * least_deviation);
    learn(memory.scales[test], clip(least, learning_limit * deviation), seen * bin.seen, keep_scale_);
    if (test == 0) memory.unrest.add(square(clip(least, 3 * deviation)), seen, keep_unrest_);
    const Lanes result = seen * least / deviation;
    outcome.results[test] = result;
    outcome.deviations[test] = deviation;
    outcome.levels[test] = level;
    const Lanes score = ready * result * outcome.weight;
    const LaneMask better = abs(score) > abs(outcome.score);
    outcome.score = better ? score : outcome.score;
    outcome.test = better ? all(static_cast<float>(test)) : outcome.test;
  }
}

void Scorer::score_totals(const completion::Model& model, std::size_t node_count) {
  struct Pool {
    Lanes results{};
    float weights = 0;
    float usual = 0;
    float measured = 0;
  };
  totals_.resize(2 * node_count + 1);
  std::vector<Pool> pools(totals_.size());
  for (const auto [key, slot] : model.pairs().known()) {
    const std::size_t block = slot / lane_count;
    const std::size_t lane = slot % lane_count;
    const PairOutcome& outcome = outcomes_[block];
    const float weight = outcome.weight[lane] * pairs_[block].seen[0][lane];
    const auto& results = outcome.results;
    const Lanes clipped =
        clip(Lanes{results[0][lane], results[1][lane], results[2][lane], results[3][lane]}, pooling_limit);
    for (const std::size_t index : totals_of(completion::pair_of(key))) {
      pools[index].results += weight * clipped;
      pools[index].measured += pairs_[block].seen[0][lane];
      pools[index].weights += weight * weight;
      pools[index].usual += model.comparison()[block].usual[lane];
    }
  }
  for (std::size_t index = 1; index < totals_.size(); ++index) {
    Total& total = totals_[index];
    const Lanes result = pools[index].results / std::sqrt(pools[index].weights + 0.1F);
    const Lanes deviation = sqrt(variance_of(total.scale, result, 2) + 0.2F);
    learn(total.scale, result, all(pools[index].weights > 0 ? 1 : 0), keep_scale_);
    total.weight = all(std::sqrt(std::min(pools[index].usual / (typical_rate_ + 1e-30F), 1.F)));
    total.scores = model.warming_up() || pools[index].measured < 4
                       ? Lanes{}
                       : total_gain * total.weight * result / deviation;
  }
}

Verdict Scorer::pair(std::uint32_t slot) const {
  const PairOutcome& outcome = outcomes_[slot / lane_count];
  const float score = outcome.score[slot % lane_count];
  return {.score = std::abs(score),
          .direction = score < 0 ? -1 : 1,
          .test = static_cast<std::size_t>(outcome.test[slot % lane_count])};
}

Verdict Scorer::total(Pair scope) const {
  Verdict best;
  if (total_index(scope) >= totals_.size()) return best;
  const Lanes scores = totals_[total_index(scope)].scores;
  for (std::size_t test = 0; test < test_count; ++test) {
    if (std::abs(scores[test]) > best.score) best = {std::abs(scores[test]), scores[test] < 0 ? -1 : 1, test};
  }
  return best;
}

float Scorer::level_before(std::uint32_t slot, std::size_t test) const {
  return outcomes_[slot / lane_count].levels[test][slot % lane_count];
}

float Scorer::deviation(std::uint32_t slot, std::size_t test) const {
  return outcomes_[slot / lane_count].deviations[test][slot % lane_count];
}

std::array<float, Scorer::trail_bins> Scorer::trail(std::uint32_t slot) const {
  std::array<float, trail_bins> trail{};
  std::ranges::transform(pairs_[slot / lane_count].residuals, trail.begin(),
                         [&](Lanes residual) { return residual[slot % lane_count]; });
  return trail;
}

double Scorer::threshold() const {
  return base_threshold + 0.4 * std::log(std::max(weighty_pairs_ / 100, 1.F));
}

void Scorer::forget(std::uint32_t slot) {
  completion::clear_lane(pairs_[slot / lane_count], slot % lane_count);
}

}  // namespace lacuna::alerts
