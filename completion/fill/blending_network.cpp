#include "completion/fill/blending_network.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace lacuna::completion {

namespace {

using namespace lanes;
using Weights = BlendingNetwork::Weights;

constexpr struct NetworkTuning {
  // With fewer examples, the network stays untrained.
  std::size_t least_examples = 2000;
  std::size_t batch_size = 64;
  float epochs = 4.F;
  float most_batches = 6000.F;
  double first_weight = 0.3;  // hidden weights begin evenly spread within this of zero
  // Adam's settings. The learning rate falls to zero in a straight line.
  float learning_rate = 0.004F;
  float weight_decay = 0.3F;
  float keep_mean = 0.9F;
  float keep_power = 0.99F;
  float least_root_power = 1e-6F;
  float least_moment = 1e-20F;
  // Examples are drawn in proportion to this power of their size over the mean, held within these bounds.
  // With a much higher power, a few bursts are learnt by heart.
  float drawing_power = 0.2F;
  double least_size = 0.01;
  double most_size = 30;
  // The median's loss is the absolute error, and that of the likeliest value is its square root. Both are
  // rounded off within this many deviations of the truth, and the second has a sharper tip.
  float loss_rounding = 0.1F;
  float tip_rounding = 0.01F;
  // The interval's losses weigh this much beside the median's, and it leaves out this share on each side.
  float interval_weight = 0.3F;
  float tail = 0.05F;
  // Half of a 90% interval, in mean absolute errors, and the logarithms of what the network may multiply it
  // by.
  float first_width = 2.2F;
  float least_log_width = -4.F;
  float most_log_width = 3.F;
  // A candidate's weight for each unit of its output.
  float gate_scale = 0.25F;
  std::size_t calibration_examples = 20'000;
} network_tuning;

template <std::size_t size>
using Vector = std::array<Lanes, blocks_for(size)>;

template <std::size_t blocks>
float element(const std::array<Lanes, blocks>& vector, std::size_t index) {
  return vector[index / lane_count][index % lane_count];
}

template <std::size_t inputs, std::size_t outputs>
Vector<outputs> apply(const BlendingNetwork::Layer<inputs, outputs>& layer, const Vector<inputs>& in) {
  constexpr std::size_t width = blocks_for(outputs);
  Vector<outputs> out;
  std::copy_n(&layer[inputs * width], width, out.begin());
  for (std::size_t row = 0; row < inputs; ++row) {
    const float value = element(in, row);
#pragma GCC unroll 8
    for (std::size_t k = 0; k < width; ++k) out[k] += value * layer[row * width + k];
  }
  return out;
}

// Adds to the layer's gradient, and returns the slope of the loss in each input that is above zero.
template <std::size_t inputs, std::size_t outputs>
Vector<inputs> back(const BlendingNetwork::Layer<inputs, outputs>& layer, const Vector<inputs>& in,
                    const Vector<outputs>& slope, BlendingNetwork::Layer<inputs, outputs>& gradient) {
  constexpr std::size_t width = blocks_for(outputs);
  Vector<inputs> in_slope{};
  for (std::size_t k = 0; k < width; ++k) gradient[inputs * width + k] += slope[k];
  for (std::size_t row = 0; row < inputs; ++row) {
    const float value = element(in, row);
    Lanes products{};
#pragma GCC unroll 8
    for (std::size_t k = 0; k < width; ++k) {
      gradient[row * width + k] += value * slope[k];
      products += layer[row * width + k] * slope[k];
    }
    in_slope[row / lane_count][row % lane_count] = sum(products);
  }
  for (std::size_t k = 0; k < in.size(); ++k) in_slope[k] = in[k] > 0 ? in_slope[k] : Lanes{};
  return in_slope;
}

// One cell's way through the network.
struct ForwardPass {
  static constexpr std::size_t inputs = BlendingNetwork::input_count;
  static constexpr std::size_t hidden = BlendingNetwork::hidden_count;
  static constexpr std::size_t outputs = BlendingNetwork::output_count;

  ForwardPass(const Weights& weights, const Features& features) {
    for (std::size_t k = 0; k < inputs; ++k) {
      in[k / lane_count][k % lane_count] = k < Features::candidate_count
                                               ? features.candidates[k] / features.deviation
                                               : features.context[k - Features::candidate_count];
    }
    for (Lanes& value : in) value /= sqrt(1 + abs(value) / 2);
    first = apply<inputs, hidden>(weights.first, in);
    for (Lanes& value : first) value = max(value, 0);
    second = apply<hidden, hidden>(weights.second, first);
    for (Lanes& value : second) value = max(value, 0);
    const Vector<outputs> out = apply<hidden, outputs>(weights.last, second);
    float change = 0;
    float least = 0;
    float most = 0;
    float reach = 0;
    for (std::size_t k = 0; k < Features::candidate_count; ++k) {
      change += network_tuning.gate_scale * element(out, k) * features.candidates[k];
      // The estimate may leave the range of the whole candidates by no more than the covariates' innovations.
      if (k < Features::whole_candidates) {
        least = std::min(least, features.candidates[k]);
        most = std::max(most, features.candidates[k]);
      } else if (k > Features::whole_candidates) {
        reach = std::max(reach, std::abs(features.candidates[k]));
      }
    }
    median = features.estimate + std::clamp(change, least - reach, most + reach);
    const auto width = [&](std::size_t k) {
      return network_tuning.first_width * features.deviation *
             std::exp(
                 std::clamp(element(out, k), network_tuning.least_log_width, network_tuning.most_log_width));
    };
    below = width(outputs - 2);
    above = width(outputs - 1);
  }

  void add_gradient(const Weights& weights, const Example& example, Aim aim, Weights& gradient) const {
    Vector<outputs> slope{};
    const auto set = [&](std::size_t k, float value) { slope[k / lane_count][k % lane_count] = value; };
    const float error = median - example.truth;
    const float deviations = error / example.features.deviation;
    const float rounded = std::abs(deviations) + network_tuning.loss_rounding;
    const float pull =
        aim == Aim::median
            ? deviations / rounded
            : deviations / (std::abs(deviations) + network_tuning.tip_rounding) / std::sqrt(rounded);
    for (std::size_t k = 0; k < Features::candidate_count; ++k)
      set(k, pull * network_tuning.gate_scale * example.features.candidates[k]);
    if (!example.is_zero) {
      set(outputs - 2,
          network_tuning.interval_weight * (error > below ? network_tuning.tail - 1 : network_tuning.tail));
      set(outputs - 1,
          network_tuning.interval_weight * (-error > above ? network_tuning.tail - 1 : network_tuning.tail));
    }
    const auto second_slope = back<hidden, outputs>(weights.last, second, slope, gradient.last);
    const auto first_slope = back<hidden, hidden>(weights.second, first, second_slope, gradient.second);
    back<inputs, hidden>(weights.first, in, first_slope, gradient.first);
  }

  Vector<inputs> in{};
  Vector<hidden> first{};
  Vector<hidden> second{};
  float median = 0;
  float below = 0;
  float above = 0;
};

// Adam, with decoupled weight decay.
class Optimiser {
 public:
  void step(Weights& weights, const Weights& gradient, float rate) {
    ++steps_;
    const float unbias = std::sqrt(1 - std::pow(network_tuning.keep_power, steps_)) /
                         (1 - std::pow(network_tuning.keep_mean, steps_));
    const auto update = [&](auto layer) {
      for (std::size_t k = 0; k < (weights.*layer).size(); ++k) {
        const Lanes slope = (gradient.*layer)[k];
        Lanes& mean = (mean_.*layer)[k];
        Lanes& power = (power_.*layer)[k];
        mean += (1 - network_tuning.keep_mean) * (slope - mean) + network_tuning.least_moment;
        power += (1 - network_tuning.keep_power) * (slope * slope - power) + network_tuning.least_moment;
        (weights.*layer)[k] -= rate * (unbias * mean / (sqrt(power) + network_tuning.least_root_power) +
                                       network_tuning.weight_decay * (weights.*layer)[k]);
      }
    };
    update(&Weights::first);
    update(&Weights::second);
    update(&Weights::last);
  }

 private:
  Weights mean_;
  Weights power_;
  float steps_ = 0;
};

double uniform(std::mt19937& random) {
  return (static_cast<double>(random()) + 0.5) / 0x1p32;
}

}  // namespace

BlendingNetwork::BlendingNetwork(std::span<const Example> examples, Aim aim) {
  if (examples.size() >= network_tuning.least_examples) train(examples, aim);
  calibrate(examples);
}

void BlendingNetwork::train(std::span<const Example> examples, Aim aim) {
  std::mt19937 random(examples.size());
  for (const std::span<Lanes> layer : {std::span<Lanes>(weights_.first), std::span<Lanes>(weights_.second)}) {
    for (Lanes& weights : layer) {
      for (std::size_t lane = 0; lane < lane_count; ++lane)
        weights[lane] = 2 * network_tuning.first_weight * uniform(random) - network_tuning.first_weight;
    }
  }
  double mean_size = 1e-30;
  for (const Example& example : examples) mean_size += example.size / static_cast<double>(examples.size());
  const auto size_of = [&](const Example& example) {
    return std::clamp(example.size / mean_size, network_tuning.least_size, network_tuning.most_size);
  };
  std::vector<double> chances;  // cumulative
  double total = 0;
  for (const Example& example : examples)
    chances.push_back(total += std::pow(size_of(example), network_tuning.drawing_power));

  const float batches =
      std::min(network_tuning.epochs * static_cast<float>(examples.size()) / network_tuning.batch_size,
               network_tuning.most_batches);
  Optimiser optimiser;
  for (int batch = 0; static_cast<float>(batch) < batches; ++batch) {
    Weights gradient;
    for (std::size_t drawn = 0; drawn < network_tuning.batch_size; ++drawn) {
      const Example& example =
          examples[std::ranges::lower_bound(chances, total * uniform(random)) - chances.begin()];
      ForwardPass(weights_, example.features).add_gradient(weights_, example, aim, gradient);
    }
    optimiser.step(weights_, gradient,
                   network_tuning.learning_rate * (1 - static_cast<float>(batch) / batches));
  }
}

// Widens or narrows all intervals alike, until they cover their share of the examples.
void BlendingNetwork::calibrate(std::span<const Example> examples) {
  std::vector<float> needed;
  for (std::size_t index = 0; index < examples.size();
       index += examples.size() / network_tuning.calibration_examples + 1) {
    const Example& example = examples[index];
    if (example.is_zero) continue;
    const ForwardPass pass(weights_, example.features);
    needed.push_back(
        std::max((pass.median - example.truth) / pass.below, (example.truth - pass.median) / pass.above));
  }
  if (static_cast<float>(needed.size()) * network_tuning.tail < 2) return;
  const auto quantile =
      needed.begin() + std::lround((1 - 2 * network_tuning.tail) * static_cast<float>(needed.size()));
  std::ranges::nth_element(needed, quantile);
  widening_ = *quantile;
}

Quantiles BlendingNetwork::predict(const Features& features) const {
  const ForwardPass pass(weights_, features);
  return {pass.median - widening_ * pass.below, pass.median, pass.median + widening_ * pass.above};
}

}  // namespace lacuna::completion
