#include "completion/estimates/background_training.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct TrainingTuning {
  // The network's pace halves after this many steps, and goes on falling until it reaches this.
  float halving_steps = 2000;
  float least_pace = 0.1F;
} training_tuning;

// Moves the lanes that hold examples to the front, and drops the blocks that are left empty.
void pack(std::vector<Example>& examples) {
  std::vector<std::uint32_t> cells;
  for (std::uint32_t cell = 0; cell < examples.size() * lane_count; ++cell) {
    if (examples[cell / lane_count].size[cell % lane_count] != 0) cells.push_back(cell);
  }
  const Example none{.features = {.deviation = all(1)}};
  for (std::size_t block = 0; block < blocks_for(cells.size()); ++block) {
    std::array<const float*, lane_count> from{};
    for (std::size_t lane = 0, at = block * lane_count; lane < lane_count; ++lane, ++at) {
      from[lane] = at < cells.size() ? lane_start(examples[cells[at] / lane_count], cells[at] % lane_count)
                                     : lane_start(none, 0);
    }
    gather_lanes(examples[block], from);
  }
  examples.resize(blocks_for(cells.size()));
}

}  // namespace

BackgroundTraining::BackgroundTraining(MeasureKind kind)
    : in_effect_(kind), last_round_(finished(in_effect_)) {}

void BackgroundTraining::add(std::vector<Example> examples) {
  waiting_.push_back(std::move(examples));
  if (++bins_ < round_bins) return;
  bins_ = 0;
  in_effect_ = last_round_.get();
  last_round_ =
      thread_.run([network = begun_.value_or(in_effect_), examples = std::exchange(waiting_, {})]() mutable {
        return trained(network, std::move(examples));
      });
  begun_.reset();
}

BlendingNetwork BackgroundTraining::trained(BlendingNetwork network, Examples examples) {
  for (std::vector<Example>& bin : examples) {
    pack(bin);
    for (std::span<const Example> rest = bin; !rest.empty();) {
      const std::span batch = rest.first(std::min(rest.size(), BlendingNetwork::batch_blocks));
      const float pace = 1 / (1 + network.steps() / training_tuning.halving_steps);
      network.train(batch, std::max(pace, training_tuning.least_pace));
      rest = rest.subspan(batch.size());
    }
  }
  return network;
}

std::shared_future<BlendingNetwork> BackgroundTraining::finished(const BlendingNetwork& network) {
  std::promise<BlendingNetwork> promise;
  promise.set_value(network);
  return promise.get_future();
}

}  // namespace lacuna::completion
