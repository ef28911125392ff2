// The epoch of descent/block_sgd.hpp. The threads share out the blocks of a stage.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/cpu/short_row.hpp"
#include "kernels/cpu/team.hpp"
#include "kernels/descent/engines.hpp"

namespace lacuna::kernels::cpu {
namespace {

using descent::bins_per_block;

template <std::size_t Width>
class BlockSgd final : public descent::SgdEngine {
 public:
  BlockSgd(std::size_t rank, std::size_t threads) : SgdEngine(rank, Width), team_(threads) {}

  void run_epoch(const SweepOptions& options) override {
    const Powers pair_powers = powers(model_.pairs, grid_.pair_masses);
    const Powers bin_powers = powers(model_.bins, grid_.bin_masses);
    const Steps steps{step_sizes(bin_powers), step_sizes(pair_powers), options.huber};
    const descent::GridShape& shape = grid_.shape;
    for (std::uint32_t stage = 0; stage < shape.stages(); ++stage) {
      team_.for_each(shape.blocks_per_stage(), 3.0 * Width * grid_.slots.size() / shape.stages(),
                     [&](std::size_t place, std::size_t) { run_block(shape.block(stage, place), steps); });
    }
    shrink_pairs(bin_powers, options.ridge);
    smooth_bins(pair_powers, options);
  }

  std::size_t peak_bytes() const override { return peak_bytes_; }

 private:
  using Row = ShortRow<Width>;
  using Powers = std::array<float, Width>;

  // γ for a mass of 1.
  struct Steps {
    Row pair;
    Row bin;
    float huber;
  };

  void set_grid(descent::BlockGrid grid) override { grid_ = std::move(grid); }

  void set_model(descent::MatrixModel model) override {
    model_ = std::move(model);
    peak_bytes_ = std::max(peak_bytes_, descent::bytes_of(grid_.slots) + descent::bytes_of(grid_.starts) +
                                            descent::bytes_of(model_.pairs) + descent::bytes_of(model_.bins));
  }

  descent::MatrixModel model() const override { return model_; }

  static Powers powers(const std::vector<float>& rows, const std::vector<float>& masses) {
    std::array<double, Width> squares{};
    double total = 0;
    for (std::size_t row = 0; row < masses.size(); ++row) {
      total += masses[row];
      for (std::size_t r = 0; r < Width; ++r)
        squares[r] += masses[row] * rows[row * Width + r] * rows[row * Width + r];
    }
    Powers power{};
    for (std::size_t r = 0; r < Width; ++r)
      power[r] = squares[r] / std::max(total, 1.0) + descent::least_power;
    return power;
  }

  static Row step_sizes(Powers other_powers) {
    for (float& power : other_powers) power = descent::learning_rate / power;
    return Row::at(other_powers.data(), 0);
  }

  void run_block(descent::Block block, const Steps& steps) {
    const descent::GridShape shape = grid_.shape;
    // Copies, since the next row of C belongs to another block and may share a cache line.
    std::array<Row, bins_per_block> bins;
    std::array<Row, bins_per_block> bin_steps;
    std::uint32_t columns = 0;
    for (; columns < bins_per_block && shape.bin(block, columns) < shape.bins; ++columns) {
      bins[columns] = Row::at(model_.bins.data(), shape.bin(block, columns));
      bin_steps[columns] = steps.bin * descent::inverse_mass(grid_.bin_masses[shape.bin(block, columns)]);
    }
    const std::size_t number = shape.number(block);
    for (std::size_t s = grid_.starts[number]; s < grid_.starts[number + 1]; ++s) {
      const descent::Slot slot = grid_.slots[s];
      if (slot.member == descent::Slot::vacant) continue;
      const std::uint32_t pair = shape.pair(block, slot.member);
      const Row p = Row::at(model_.pairs.data(), pair);
      Row& c = bins[s % bins_per_block];
      const Row pair_move = steps.pair * c * slot.inverse_pair_mass;
      const Row bin_move = bin_steps[s % bins_per_block] * p;
      const float residual = slot.value - (p * c).sum();
      const float weight = slot.weight * std::min(1.F, steps.huber / std::abs(residual));
      const float error = weight * residual / (1 + weight * (pair_move * c + bin_move * p).sum());
      (p + pair_move * error).store(model_.pairs.data(), pair);
      c = c + bin_move * error;
    }
    for (std::uint32_t column = 0; column < columns; ++column) {
      bins[column].store(model_.bins.data(), shape.bin(block, column));
    }
  }

  void shrink_pairs(const Powers& bin_powers, float ridge) {
    for (std::size_t pair = 0; pair < grid_.shape.pairs; ++pair) {
      for (std::size_t r = 0; r < Width; ++r) {
        float& element = model_.pairs[pair * Width + r];
        element = descent::penalised(element, descent::hold(grid_.pair_masses[pair], bin_powers[r]), ridge,
                                     0.F, 0, 0.F);
      }
    }
  }

  void smooth_bins(const Powers& pair_powers, const SweepOptions& options) {
    std::vector<float>& bins = model_.bins;
    anchors_ = bins;
    for (std::size_t half_round = 0; half_round < 2 * std::size_t{options.smoothing_rounds}; ++half_round) {
      for (std::size_t bin = half_round % 2; bin < grid_.shape.bins; bin += 2) {
        const bool has_earlier = bin > 0;
        const bool has_later = bin + 1 < grid_.shape.bins;
        const Row neighbours = (has_earlier ? Row::at(bins.data(), bin - 1) : Row()) +
                               (has_later ? Row::at(bins.data(), bin + 1) : Row());
        for (std::size_t r = 0; r < Width; ++r) {
          bins[bin * Width + r] = descent::penalised(
              anchors_[bin * Width + r], descent::hold(grid_.bin_masses[bin], pair_powers[r]),
              options.time_ridge, options.smoothness, has_earlier + has_later, neighbours[r]);
        }
      }
    }
  }

  Team team_;
  descent::BlockGrid grid_;
  descent::MatrixModel model_;
  std::vector<float> anchors_;
  std::size_t peak_bytes_ = 0;
};

}  // namespace

std::unique_ptr<descent::SgdEngine> make_block_sgd(std::size_t rank, std::size_t threads) {
  return make_for_rank<descent::SgdEngine, BlockSgd>(rank, threads);
}

}  // namespace lacuna::kernels::cpu
