// Learns, from measured cells that are treated as missing, how to blend the candidate estimates of a cell.
//
// Whether a gap beside a burst is best filled with the burst, the calm level or a straight line depends on
// the network, so a small neural network is trained on the data themselves. It reads a cell's features and
// gives a weight to each candidate estimate, and a width to each side of the interval. Untrained, it leaves
// the Kalman filters' estimate as it is. The interval's losses are those of the 5% and 95% quantiles.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "completion/gaps/features.hpp"
#include "core/measure.hpp"

namespace lacuna::completion {

struct Example {
  Features features;
  Lanes truth{};
  Lanes size{};           // the estimate as a rate, plus the offset; 0 in a lane that holds no example
  Lanes is_above_zero{};  // the interval is learnt from these alone
};

struct Quantiles {
  Lanes low{};
  Lanes median{};
  Lanes high{};
};

class BlendingNetwork {
 public:
  // It trains on at most this many blocks at a time.
  static constexpr std::size_t batch_blocks = 16;

  // For traffic and ratios it aims at the median, which keeps sums right. A latency often has one usual value
  // and rare ones far from it, and an estimate between the two is always wrong, so there it aims at the
  // likeliest value.
  explicit BlendingNetwork(MeasureKind kind);

  std::vector<Quantiles> predict(std::span<const Features> blocks) const;

  // One step of Adam, whose size is `pace` times the largest. All intervals are also widened or narrowed a
  // little, toward holding their share of the batch. At a pace of 0, only that is done.
  void train(std::span<const Example> batch, float pace);

  float steps() const { return steps_; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(weights_, mean_gradient_, mean_square_, steps_, widening_);
  }

  // The last unit of the inputs, and of each hidden layer, is always 1.
  static constexpr std::size_t input_count = Features::candidate_count + Features::context_count + 1;
  static constexpr std::size_t hidden_count = 32;
  static constexpr std::size_t output_count = Features::candidate_count + 2;

  // Each layer's, by output and then input.
  using Weights = std::array<Lanes, hidden_count*(input_count + hidden_count + output_count) / lane_count>;

 private:
  void step(const Weights& gradient, float pace);

  bool aims_at_median_;
  Weights weights_{};
  Weights mean_gradient_{};
  Weights mean_square_{};
  float steps_ = 0;
  float widening_ = 1;
};

}  // namespace lacuna::completion
