#include "completion/gaps/blending_network.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "completion/tensor/window.hpp"
#include "kernels/cpu/matrix_product.hpp"
#include "kernels/cpu/memory.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;
using Weights = BlendingNetwork::Weights;

constexpr struct NetworkTuning {
  float first_weight = 0.3F;  // hidden weights begin evenly spread within this of zero
  // Adam's settings, with decoupled weight decay.
  float learning_rate = 0.002F;
  float weight_decay = 0.3F;
  float keep_mean = 0.9F;
  float keep_power = 0.99F;
  float least_root_power = 1e-6F;
  float least_moment = 1e-20F;
  // In traffic, an example weighs this power of its size over the mean, held within these bounds. With a much
  // higher power, a few bursts are learnt by heart.
  float size_power = 0.3F;
  float least_size = 0.01F;
  float most_size = 30;
  // The median's loss is the absolute error, and that of the likeliest value is its square root. Both are
  // rounded off within this many deviations of the truth, and the second has a sharper tip.
  float loss_rounding = 0.1F;
  float tip_rounding = 0.01F;
  // The interval's losses weigh this much beside the median's, and it leaves out this share on each side.
  float interval_weight = 0.2F;
  float tail = 0.05F;
  // Half of a 90% interval, in mean absolute errors, and the logarithms of what the network may multiply it
  // by.
  float first_width = 2.2F;
  float least_log_width = -4.F;
  float most_log_width = 3.F;
  // The widening's step for each value too many outside the interval, in the logarithm, and its bound.
  float widening_step = 0.002F;
  float most_widening = 1000;
  // A candidate's weight for each unit of its output.
  float gate_scale = 0.25F;
  float most_context = 4;
} network_tuning;

constexpr std::size_t batch_cells = BlendingNetwork::batch_blocks * lane_count;

// By unit, and then by block.
template <std::size_t count>
using Units = std::array<std::array<Lanes, BlendingNetwork::batch_blocks>, count>;

// For work that treats every float alike, so that the compiler may use vectors wider than Lanes.
template <std::size_t count, typename Visit>
void for_each_float(Visit visit) {
#pragma omp simd
  for (std::size_t k = 0; k < count; ++k) visit(k);
}

// Its weights begin at `first`.
template <std::size_t inputs, std::size_t outputs, std::size_t first>
struct Layer {
  static_assert(inputs % kernels::cpu::product_column_multiple == 0 &&
                outputs % kernels::cpu::product_row_multiple == 0);
  static constexpr std::size_t end = first + inputs * outputs;

  static void apply(const Weights& weights, const Units<inputs>& in, Units<outputs>& out, std::size_t cells) {
    kernels::cpu::multiply({outputs, inputs, cells, floats_of(weights) + first, inputs, 1, floats_of(in),
                            floats_of(out), batch_cells});
  }

  static void write_gradient(const Units<inputs>& in, const Units<outputs>& slopes, Weights& gradient) {
    std::array<std::array<Lanes, inputs / lane_count>, batch_cells> by_cell;
    for (std::size_t unit = 0; unit < inputs; unit += lane_count) {
      for (std::size_t block = 0; block < BlendingNetwork::batch_blocks; ++block) {
        const auto cells =
            transposed(in[unit][block], in[unit + 1][block], in[unit + 2][block], in[unit + 3][block]);
        for (std::size_t lane = 0; lane < lane_count; ++lane)
          by_cell[block * lane_count + lane][unit / lane_count] = cells[lane];
      }
    }
    kernels::cpu::multiply({outputs, batch_cells, inputs, floats_of(slopes), batch_cells, 1,
                            floats_of(by_cell), floats_of(gradient) + first});
  }

  // The loss's slope in each hidden unit, before its activation.
  static Units<inputs> back(const Weights& weights, const Units<inputs>& in, const Units<outputs>& slopes) {
    Units<inputs> earlier;
    kernels::cpu::multiply({inputs, outputs, batch_cells, floats_of(weights) + first, 1, inputs,
                            floats_of(slopes), floats_of(earlier)});
    for_each_float<inputs * batch_cells>([slope = floats_of(earlier), unit = floats_of(in)](std::size_t k) {
      const float own = slope[k];
      slope[k] = unit[k] > 0 ? own : 0;
    });
    earlier.back() = {};
    return earlier;
  }
};

using FirstLayer = Layer<BlendingNetwork::input_count, BlendingNetwork::hidden_count, 0>;
using SecondLayer = Layer<BlendingNetwork::hidden_count, BlendingNetwork::hidden_count, FirstLayer::end>;
using LastLayer = Layer<BlendingNetwork::hidden_count, BlendingNetwork::output_count, SecondLayer::end>;

// A batch's way through the network, for at least this many cells. Those beyond the batch have inputs of
// zero.
struct ForwardPass {
  template <typename Item, typename FeaturesOf>
  ForwardPass(const Weights& weights, std::span<const Item> batch, FeaturesOf features_of,
              std::size_t least_cells) {
    const std::size_t cells = kernels::cpu::round_up(least_cells, kernels::cpu::product_column_multiple);
    const auto squashed = [](Lanes value) { return value / sqrt(1 + abs(value) / 2); };
    for (std::size_t block = batch.size(); block < cells / lane_count; ++block) {
      for (auto& unit : in) unit[block] = Lanes{};
    }
    for (std::size_t block = 0; block < batch.size(); ++block) {
      const Features& features = std::invoke(features_of, batch[block]);
      const Lanes precision = 1 / features.deviation;
      for (std::size_t k = 0; k < Features::candidate_count; ++k)
        in[k][block] = squashed(features.candidates[k] * precision);
      for (std::size_t k = 0; k < Features::context_count; ++k)
        in[Features::candidate_count + k][block] = clip(features.context[k], network_tuning.most_context);
    }
    in.back().fill(all(1));
    FirstLayer::apply(weights, in, first, cells);
    activate(first, cells);
    SecondLayer::apply(weights, first, second, cells);
    activate(second, cells);
    LastLayer::apply(weights, second, out, cells);
  }

  static void activate(Units<BlendingNetwork::hidden_count>& units, std::size_t cells) {
    constexpr std::size_t run = kernels::cpu::product_column_multiple;
    for (auto& unit : units) {
      for (float* value = floats_of(unit); value < floats_of(unit) + cells; value += run)
        for_each_float<run>([value](std::size_t k) { value[k] = value[k] > 0 ? value[k] : 0; });
    }
    units.back().fill(all(1));
  }

  Quantiles quantiles(std::size_t block, const Features& features, float widening) const {
    Lanes change{};
    for (std::size_t k = 0; k < Features::candidate_count; ++k)
      change += out[k][block] * features.candidates[k];
    // The estimate may leave the range of the whole candidates by no more than the covariates' innovations.
    Lanes least{};
    Lanes most{};
    Lanes reach{};
    for (const Lanes candidate : std::span(features.candidates).first<Features::whole_candidates>()) {
      least = min(least, candidate);
      most = max(most, candidate);
    }
    for (const Lanes innovation : std::span(features.candidates).last<covariate_count>())
      reach = max(reach, abs(innovation));
    const Lanes median =
        features.estimate + min(max(network_tuning.gate_scale * change, least - reach), most + reach);
    const auto width = [&](std::size_t side) {
      return widening * network_tuning.first_width * features.deviation *
             exp(min(max(out[Features::candidate_count + side][block], network_tuning.least_log_width),
                     network_tuning.most_log_width));
    };
    return {median - width(0), median, median + width(1)};
  }

  Units<BlendingNetwork::input_count> in;
  Units<BlendingNetwork::hidden_count> first;
  Units<BlendingNetwork::hidden_count> second;
  Units<BlendingNetwork::output_count> out;
};

}  // namespace

BlendingNetwork::BlendingNetwork(MeasureKind kind) : aims_at_median_(kind != MeasureKind::latency) {
  for (std::size_t index = 0; index < SecondLayer::end; ++index) {
    floats_of(weights_)[index] = network_tuning.first_weight * (2 * mixed_share(index + 1) - 1);
  }
}

LACUNA_LANES_KERNEL std::vector<Quantiles> BlendingNetwork::predict(std::span<const Features> blocks) const {
  std::vector<Quantiles> quantiles(blocks.size());
  for (std::size_t first = 0; first < blocks.size(); first += batch_blocks) {
    const std::span batch = blocks.subspan(first, std::min(batch_blocks, blocks.size() - first));
    const ForwardPass pass(weights_, batch, std::identity{}, batch.size() * lane_count);
    for (std::size_t block = 0; block < batch.size(); ++block)
      quantiles[first + block] = pass.quantiles(block, batch[block], widening_);
  }
  return quantiles;
}

LACUNA_LANES_KERNEL void BlendingNetwork::train(std::span<const Example> batch, float pace) {
  const ForwardPass pass(weights_, batch, &Example::features, batch_cells);
  Average mean_size;
  for (const Example& own : batch) mean_size.add(own.size, one_if(own.size > 0), 1);
  const float usual_size = sum(mean_size.mean * mean_size.weight) / sum(mean_size.weight) + tiny;
  Units<output_count> slopes{};
  Lanes excess{};  // of values outside the interval
  for (std::size_t block = 0; block < batch.size(); ++block) {
    const auto& [features, truth, size, is_above_zero] = batch[block];
    const Lanes held_size = min(max(size / usual_size, network_tuning.least_size), network_tuning.most_size);
    const Lanes weight =
        one_if(size > 0) * (aims_at_median_ ? exp(network_tuning.size_power * log(held_size)) : all(1));
    const auto [low, median, high] = pass.quantiles(block, features, 1);
    const Lanes errors = (median - truth) / features.deviation;
    const Lanes rounded = abs(errors) + network_tuning.loss_rounding;
    const Lanes pull = aims_at_median_ ? errors / rounded
                                       : errors / (abs(errors) + network_tuning.tip_rounding) / sqrt(rounded);
    for (std::size_t k = 0; k < Features::candidate_count; ++k)
      slopes[k][block] = weight * pull * network_tuning.gate_scale * features.candidates[k];
    const Lanes share = weight * is_above_zero * network_tuning.interval_weight;
    slopes[output_count - 2][block] = share * (network_tuning.tail - one_if(truth < low));
    slopes[output_count - 1][block] = share * (network_tuning.tail - one_if(truth > high));
    const LaneMask is_outside =
        (median - truth > widening_ * (median - low)) | (truth - median > widening_ * (high - median));
    excess += one_if(weight > 0) * is_above_zero * (one_if(is_outside) - 2 * network_tuning.tail);
  }
  widening_ = std::clamp(widening_ * std::exp(network_tuning.widening_step * sum(excess)),
                         1 / network_tuning.most_widening, network_tuning.most_widening);

  if (pace == 0) return;

  Weights gradient;
  LastLayer::write_gradient(pass.second, slopes, gradient);
  const auto second_slopes = LastLayer::back(weights_, pass.second, slopes);
  SecondLayer::write_gradient(pass.first, second_slopes, gradient);
  FirstLayer::write_gradient(pass.in, SecondLayer::back(weights_, pass.first, second_slopes), gradient);

  step(gradient, pace);
}

void BlendingNetwork::step(const Weights& gradient, float pace) {
  ++steps_;
  const float unbias = std::sqrt(1 - std::pow(network_tuning.keep_power, steps_)) /
                       (1 - std::pow(network_tuning.keep_mean, steps_));
  const float rate = pace * network_tuning.learning_rate;
  for_each_float<sizeof(Weights) / sizeof(float)>([&](std::size_t k) {
    const float slope = floats_of(gradient)[k];
    float& mean = floats_of(mean_gradient_)[k];
    float& power = floats_of(mean_square_)[k];
    float& weight = floats_of(weights_)[k];
    mean += (1 - network_tuning.keep_mean) * (slope - mean) + network_tuning.least_moment;
    power += (1 - network_tuning.keep_power) * (slope * slope - power) + network_tuning.least_moment;
    weight -= rate * (unbias * mean / (std::sqrt(power) + network_tuning.least_root_power) +
                      network_tuning.weight_decay * weight);
  });
}

}  // namespace lacuna::completion
