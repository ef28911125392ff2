#include "completion/referee.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace lacuna::completion {

namespace {

using namespace lanes;
using Weights = Referee::Weights;

constexpr std::size_t least_examples = 2000;
constexpr std::size_t batch_size = 64;
constexpr float epochs = 4.F;
constexpr float most_batches = 6000.F;
constexpr float learning_rate = 0.004F;
constexpr float weight_decay = 0.3F;
// Examples are drawn in proportion to this power of their rate. Much more, and a few bursts are learnt by
// heart.
constexpr float drawing_power = 0.2F;
constexpr float interval_weight = 0.3F;
constexpr float tail = 0.05F;
// Half of a 90% interval, in mean absolute errors.
constexpr float first_width = 2.2F;
constexpr float gate_scale = 0.25F;

template <std::size_t size>
using Vector = std::array<Lanes, blocks_for(size)>;

template <std::size_t blocks>
float element(const std::array<Lanes, blocks>& vector, std::size_t index) {
  return vector[index / lane_count][index % lane_count];
}

template <std::size_t inputs, std::size_t outputs>
Vector<outputs> apply(const Referee::Layer<inputs, outputs>& layer, const Vector<inputs>& in) {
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
Vector<inputs> back(const Referee::Layer<inputs, outputs>& layer, const Vector<inputs>& in,
                    const Vector<outputs>& slope, Referee::Layer<inputs, outputs>& gradient) {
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
struct Pass {
  static constexpr std::size_t inputs = Referee::input_count;
  static constexpr std::size_t hidden = Referee::hidden_count;
  static constexpr std::size_t outputs = Referee::output_count;

  Pass(const Weights& weights, const Clues& clues) {
    for (std::size_t k = 0; k < inputs; ++k) {
      in[k / lane_count][k % lane_count] =
          k < Clues::rival_count ? clues.rivals[k] / clues.deviation : clues.context[k - Clues::rival_count];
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
    for (std::size_t k = 0; k < Clues::rival_count; ++k) {
      change += gate_scale * element(out, k) * clues.rivals[k];
      // The estimate may leave the range of the whole rivals by no more than the guides' bends.
      if (k < Clues::whole_rivals) {
        least = std::min(least, clues.rivals[k]);
        most = std::max(most, clues.rivals[k]);
      } else if (k > Clues::whole_rivals) {
        reach = std::max(reach, std::abs(clues.rivals[k]));
      }
    }
    median = clues.estimate + std::clamp(change, least - reach, most + reach);
    const auto width = [&](std::size_t k) {
      return first_width * clues.deviation * std::exp(std::clamp(element(out, k), -4.F, 3.F));
    };
    below = width(outputs - 2);
    above = width(outputs - 1);
  }

  void add_gradient(const Weights& weights, const Example& example, Weights& gradient) const {
    Vector<outputs> slope{};
    const auto set = [&](std::size_t k, float value) { slope[k / lane_count][k % lane_count] = value; };
    const float error = median - example.truth;
    const float pull = error / (std::abs(error) + 0.1F * example.clues.deviation);
    for (std::size_t k = 0; k < Clues::rival_count; ++k) set(k, pull * gate_scale * example.clues.rivals[k]);
    if (!example.is_zero) {
      set(outputs - 2, interval_weight * (error > below ? tail - 1 : tail));
      set(outputs - 1, interval_weight * (-error > above ? tail - 1 : tail));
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
    const float unbias = std::sqrt(1 - std::pow(keep_power, steps_)) / (1 - std::pow(keep_mean, steps_));
    const auto update = [&](auto layer) {
      for (std::size_t k = 0; k < (weights.*layer).size(); ++k) {
        const Lanes slope = (gradient.*layer)[k];
        Lanes& mean = (mean_.*layer)[k];
        Lanes& power = (power_.*layer)[k];
        mean += (1 - keep_mean) * (slope - mean) + 1e-20F;
        power += (1 - keep_power) * (slope * slope - power) + 1e-20F;
        (weights.*layer)[k] -=
            rate * (unbias * mean / (sqrt(power) + 1e-6F) + weight_decay * (weights.*layer)[k]);
      }
    };
    update(&Weights::first);
    update(&Weights::second);
    update(&Weights::last);
  }

 private:
  static constexpr float keep_mean = 0.9F;
  static constexpr float keep_power = 0.99F;

  Weights mean_;
  Weights power_;
  float steps_ = 0;
};

double uniform(std::mt19937& random) {
  return (static_cast<double>(random()) + 0.5) / 0x1p32;
}

}  // namespace

Referee::Referee(std::span<const Example> examples) {
  if (examples.size() >= least_examples) train(examples);
  calibrate(examples);
}

void Referee::train(std::span<const Example> examples) {
  std::mt19937 random(examples.size());
  for (const std::span<Lanes> layer : {std::span<Lanes>(weights_.first), std::span<Lanes>(weights_.second)}) {
    for (Lanes& weights : layer) {
      for (std::size_t lane = 0; lane < lane_count; ++lane) weights[lane] = 0.6 * uniform(random) - 0.3;
    }
  }
  double mean_rate = 1e-30;
  for (const Example& example : examples) mean_rate += example.rate / static_cast<double>(examples.size());
  const auto size_of = [&](const Example& example) {
    return std::clamp(example.rate / mean_rate, 0.01, 30.0);
  };
  std::vector<double> chances;  // cumulative
  double total = 0;
  for (const Example& example : examples)
    chances.push_back(total += std::pow(size_of(example), drawing_power));

  const float batches = std::min(epochs * static_cast<float>(examples.size()) / batch_size, most_batches);
  Optimiser optimiser;
  for (int batch = 0; static_cast<float>(batch) < batches; ++batch) {
    Weights gradient;
    for (std::size_t drawn = 0; drawn < batch_size; ++drawn) {
      const Example& example =
          examples[std::ranges::lower_bound(chances, total * uniform(random)) - chances.begin()];
      Pass(weights_, example.clues).add_gradient(weights_, example, gradient);
    }
    optimiser.step(weights_, gradient, learning_rate * (1 - static_cast<float>(batch) / batches));
  }
}

// Widens or narrows all intervals alike, until they cover their share of the examples.
void Referee::calibrate(std::span<const Example> examples) {
  constexpr std::size_t enough = 20'000;
  std::vector<float> needed;
  for (std::size_t index = 0; index < examples.size(); index += examples.size() / enough + 1) {
    const Example& example = examples[index];
    if (example.is_zero) continue;
    const Pass pass(weights_, example.clues);
    needed.push_back(
        std::max((pass.median - example.truth) / pass.below, (example.truth - pass.median) / pass.above));
  }
  if (static_cast<float>(needed.size()) * tail < 2) return;
  const auto quantile = needed.begin() + std::lround((1 - 2 * tail) * static_cast<float>(needed.size()));
  std::ranges::nth_element(needed, quantile);
  widening_ = *quantile;
}

Quantiles Referee::judge(const Clues& clues) const {
  const Pass pass(weights_, clues);
  return {pass.median - widening_ * pass.below, pass.median, pass.median + widening_ * pass.above};
}

}  // namespace lacuna::completion
