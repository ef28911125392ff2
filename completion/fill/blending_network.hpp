// Learns, from a recording's own held-back cells, how to blend the candidate estimates of a missing one.
//
// Whether a gap beside a burst is best filled with the burst, the calm level or a straight line
// depends on the network, so a small neural network is trained afresh on each recording. It reads a cell's
// features and gives a weight to each candidate estimate, and a width to each side of the interval.
// Untrained, it leaves the smoother's estimate as it is. The interval's losses are those of the 5% and 95%
// quantiles.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "completion/fill/features.hpp"
#include "core/lanes.hpp"

namespace lacuna::completion {

struct Example {
  Features features;
  float truth = 0;
  float size = 0;  // how much its error matters: in traffic, more for a busy pair
  bool is_zero = false;
};

// What an estimate should be close to. The median keeps sums right. A latency often has one usual value and
// rare ones far from it, and an estimate between the two is always wrong.
enum class Aim : std::uint8_t { median, likeliest };

struct Quantiles {
  float low = 0;
  float median = 0;
  float high = 0;
};

class BlendingNetwork {
 public:
  BlendingNetwork(std::span<const Example> examples, Aim aim);

  Quantiles predict(const Features& features) const;

  static constexpr std::size_t input_count = Features::candidate_count + Features::context_count;
  static constexpr std::size_t hidden_count = 32;
  static constexpr std::size_t output_count = Features::candidate_count + 2;

  // One row of weights for each input, and a last one of biases.
  template <std::size_t inputs, std::size_t outputs>
  using Layer = std::array<Lanes, (inputs + 1) * blocks_for(outputs)>;

  struct Weights {
    Layer<input_count, hidden_count> first{};
    Layer<hidden_count, hidden_count> second{};
    Layer<hidden_count, output_count> last{};
  };

 private:
  void train(std::span<const Example> examples, Aim aim);
  void calibrate(std::span<const Example> examples);

  Weights weights_;
  float widening_ = 1;
};

}  // namespace lacuna::completion
