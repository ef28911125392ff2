// The definition of descent/block_sgd.hpp's epoch: the grid's entries strictly one after another.
#include <cmath>
#include <utility>

#include "kernels/descent/engines.hpp"

namespace lacuna::kernels::reference {
namespace {

class BlockSgd final : public descent::SgdEngine {
 public:
  explicit BlockSgd(std::size_t rank) : SgdEngine(rank, rank) {}

  void run_epoch(const SweepOptions& options) override {
    pair_powers_ = powers(pairs_, grid_.pair_masses);
    bin_powers_ = powers(bins_, grid_.bin_masses);
    grid_.for_each_entry([&](std::size_t pair, std::size_t bin, const descent::Slot& slot) {
      update(pair, bin, slot, options.huber);
    });
    penalise(options);
  }

  std::size_t peak_bytes() const override { return descent::bytes_of(grid_.slots); }

 private:
  void set_grid(descent::BlockGrid grid) override { grid_ = std::move(grid); }

  void set_model(descent::MatrixModel model) override {
    pairs_.assign(model.pairs.begin(), model.pairs.end());
    bins_.assign(model.bins.begin(), model.bins.end());
  }

  descent::MatrixModel model() const override {
    return {{pairs_.begin(), pairs_.end()}, {bins_.begin(), bins_.end()}};
  }

  std::vector<double> powers(const std::vector<double>& rows, const std::vector<float>& masses) const {
    double total = 0;
    for (const float mass : masses) total += mass;
    std::vector<double> power(width(), descent::least_power);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      power[index % width()] += masses[index / width()] * rows[index] * rows[index] / std::fmax(total, 1);
    }
    return power;
  }

  void update(std::size_t pair, std::size_t bin, const descent::Slot& slot, double huber) {
    const std::span p(&pairs_[pair * width()], width());
    const std::span c(&bins_[bin * width()], width());
    const auto pair_step = [&](std::size_t r) {
      return descent::learning_rate / (std::fmax(grid_.pair_masses[pair], 1) * bin_powers_[r]);
    };
    const auto bin_step = [&](std::size_t r) {
      return descent::learning_rate / (std::fmax(grid_.bin_masses[bin], 1) * pair_powers_[r]);
    };
    double residual = slot.value;
    double leverage = 0;
    for (std::size_t r = 0; r < width(); ++r) {
      residual -= p[r] * c[r];
      leverage += pair_step(r) * c[r] * c[r] + bin_step(r) * p[r] * p[r];
    }
    const double weight = slot.weight * (std::abs(residual) > huber ? huber / std::abs(residual) : 1);
    const double error = weight * residual / (1 + weight * leverage);
    for (std::size_t r = 0; r < width(); ++r) {
      c[r] += error * bin_step(r) * std::exchange(p[r], p[r] + error * pair_step(r) * c[r]);
    }
  }

  void penalise(const SweepOptions& options) {
    for (std::size_t index = 0; index < pairs_.size(); ++index) {
      const auto held =
          descent::hold<double>(grid_.pair_masses[index / width()], bin_powers_[index % width()]);
      pairs_[index] *= held / (held + options.ridge);
    }
    const std::vector<double> anchors = bins_;
    for (std::size_t half_round = 0; half_round < 2 * std::size_t{options.smoothing_rounds}; ++half_round) {
      for (std::size_t index = 0; index < bins_.size(); ++index) {
        if (index / width() % 2 != half_round % 2) continue;
        const auto held =
            descent::hold<double>(grid_.bin_masses[index / width()], pair_powers_[index % width()]);
        double stiffness = held + options.time_ridge;
        double pull = held * anchors[index];
        // Before bin 0 the index wraps round, and so is outside too.
        for (const std::size_t neighbour : {index - width(), index + width()}) {
          if (neighbour >= bins_.size()) continue;
          stiffness += options.smoothness;
          pull += options.smoothness * bins_[neighbour];
        }
        bins_[index] = stiffness > 0 ? pull / stiffness : 0;
      }
    }
  }

  descent::BlockGrid grid_;
  std::vector<double> pairs_;
  std::vector<double> bins_;
  std::vector<double> pair_powers_;
  std::vector<double> bin_powers_;
};

}  // namespace

std::unique_ptr<descent::SgdEngine> make_block_sgd(std::size_t rank) {
  return std::make_unique<BlockSgd>(rank);
}

}  // namespace lacuna::kernels::reference
