#include "completion/fill/missing_cells.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "completion/gaps/dynamics_learner.hpp"
#include "completion/gaps/regression.hpp"

namespace lacuna::completion {

namespace {

// A pair's quartiles are taken from at most this many of its values.
constexpr std::size_t enough_for_quartiles = 100;

// A latency often returns to one usual value, which traffic, with its daily cycle, does not.
Quartiles quartiles_of(const PanelBlock& block) {
  Quartiles quartiles{};
  for (std::size_t lane = 0; lane < lane_count; ++lane) {
    std::vector<float> values;
    for (std::size_t bin = 0; bin < block.values.size(); ++bin) {
      if (block.seen[bin][lane] > 0) values.push_back(block.values[bin][lane]);
    }
    if (values.empty()) continue;
    const std::size_t stride = values.size() / enough_for_quartiles + 1;
    const std::size_t count = (values.size() + stride - 1) / stride;
    for (std::size_t index = 0; index < count; ++index) values[index] = values[index * stride];
    std::ranges::sort(std::span(values).first(count));
    quartiles[0][lane] = values[count / 4];
    quartiles[1][lane] = (values[count / 2] + values[(count - 1) / 2]) / 2;
    quartiles[2][lane] = values[count * 3 / 4];
  }
  return quartiles;
}

Traits learn_traits(const PanelBlock& block, std::span<const Surroundings> surroundings,
                    const Dynamics& dynamics, const Side::Step& step) {
  Regression regression;
  const Traits first{.dynamics = dynamics};
  Side side;
  for (std::size_t bin = 0; bin < surroundings.size(); ++bin) {
    const Covariates& covariates = surroundings[bin].covariates;
    const Innovations innovations = side.pass(block.values[bin], block.seen[bin], covariates, first, step);
    if (lanes::any(block.seen[bin] > 0))
      regression.learn(block.values[bin], block.seen[bin], covariates, innovations, 1);
  }
  return regression.traits(dynamics, 0);
}

}  // namespace

// Forward and then backward, so that neither end of the recording has the last word.
Dynamics learn_dynamics(const PanelBlock& block, float hour) {
  DynamicsLearner learner;
  const auto learn = [&](std::size_t bin) { learner.learn(block.values[bin], block.seen[bin], hour, 1); };
  for (std::size_t bin = 0; bin < block.values.size(); ++bin) learn(bin);
  learner.restart();
  for (std::size_t bin = block.values.size(); bin-- > 0;) learn(bin);
  return learner.dynamics(hour);
}

std::vector<Features> features_at(std::span<const std::size_t> bins, const Panel& panel, std::size_t block,
                                  const PanelCovariates& covariates, const Dynamics& dynamics, float hour) {
  if (bins.empty()) return {};
  const PanelBlock& own = panel.blocks[block];
  const std::vector<Surroundings> surroundings = covariates.of(block);
  const Side::Step step(hour);
  const Traits traits = learn_traits(own, surroundings, dynamics, step);
  const auto quartiles = panel.kind == MeasureKind::latency ? std::optional(quartiles_of(own)) : std::nullopt;
  Side side;
  const auto pass = [&](std::size_t bin) {
    side.pass(own.values[bin], own.seen[bin], surroundings[bin].covariates, traits, step);
  };
  std::vector<Side> earlier;
  earlier.reserve(bins.size());
  for (std::size_t next = 0; const std::size_t bin : bins) {
    while (next < bin) pass(next++);
    earlier.push_back(side);
  }
  side = {};
  std::vector<Features> features(bins.size());
  for (std::size_t index = bins.size(), next = panel.bins - 1; index-- > 0;) {
    while (next > bins[index]) pass(next--);
    features[index] = features_of(earlier[index], side, surroundings[next], traits,
                                  quartiles ? &*quartiles : nullptr, hour);
  }
  return features;
}

}  // namespace lacuna::completion
