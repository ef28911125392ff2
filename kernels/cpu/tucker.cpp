// The epoch of descent/tucker.hpp. With no tensor cores to recompute c = a·B, it is stored before each step.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cpu/short_row.hpp"
#include "kernels/cpu/team.hpp"
#include "kernels/descent/engines.hpp"

namespace lacuna::kernels::cpu {
namespace {

using descent::batch_count;
using descent::BatchRange;
using descent::mode_count;

template <std::size_t Width>
class Tucker final : public descent::TuckerEngine {
 public:
  Tucker(std::size_t rank, std::size_t threads) : TuckerEngine(rank, Width), team_(threads) {}

  void load(const descent::Tensor& tensor) override {
    batches_ = {};  // before the next ones take their memory
    batches_ = descent::Batches(tensor);
    products_.resize(batches_.modes.rows * Width);
    slopes_.resize(batches_.modes.rows);
    misfits_.resize(batches_.modes.rows);
    peak_bytes_ =
        std::max(peak_bytes_, descent::bytes_of(batches_.samples) + descent::bytes_of(batches_.starts) +
                                  3 * descent::bytes_of(products_) + descent::bytes_of(slopes_));
  }

  void set_model(const descent::TuckerModel& model) override {
    model_ = model;
    moves_.assign(model.rows.size(), 0);
  }

  descent::TuckerModel model() const override { return model_; }

  double misfit() const override {
    return std::accumulate(misfits_.begin() + model_.modes.first_bin, misfits_.end(), 0.0);
  }

  void run_epoch(const SweepOptions& options) override {
    for_each_row(0, [&](std::uint32_t row) { store_product(row); });
    for (std::uint32_t batch = 0; batch < batch_count; ++batch) {
      find_slopes({batch, batch + 1}, options);
      step_rows();
    }
    find_slopes({0, batch_count}, options);
    step_cores();
  }

  std::size_t peak_bytes() const override { return peak_bytes_; }

 private:
  using Row = ShortRow<Width>;

  // g and D.
  struct Slope {
    Row downhill;
    Row curvature;
  };

  template <typename Visit>
  void for_each_row(std::size_t samples, Visit visit) {
    const std::size_t rows = batches_.modes.rows;
    const std::size_t chunk_rows = rows / (64 * team_.size()) + 1;
    team_.for_each(divide_up(rows, chunk_rows), static_cast<double>((2 * samples + rows * Width) * Width),
                   [&](std::size_t chunk, std::size_t) {
                     const std::size_t end = std::min(rows, (chunk + 1) * chunk_rows);
                     for (std::size_t row = chunk * chunk_rows; row < end; ++row) visit(row);
                   });
  }

  Row core_line(std::uint32_t mode, std::size_t j) const {
    return Row::at(model_.cores.data(), mode * Width + j);
  }
  Row product(std::uint32_t row) const { return Row::at(products_.data(), row); }

  void store_product(std::uint32_t row) {
    const std::uint32_t mode = model_.modes.mode_of(row);
    Row c;
    for (std::size_t j = 0; j < rank(); ++j) c = c + core_line(mode, j) * model_.rows[row * Width + j];
    c.store(products_.data(), row);
  }

  Slope penalty_slope(std::uint32_t row, float share, const SweepOptions& options) const {
    const bool is_bin = row >= model_.modes.first_bin;
    const float ridge = share * (is_bin ? options.time_ridge : options.ridge);
    const float smoothness = share * options.smoothness;
    Slope slope{product(row) * -ridge, Row() + ridge};
    for (const std::uint32_t neighbour : {row - 1, row + 1}) {
      if (!is_bin || neighbour < model_.modes.first_bin || neighbour >= model_.modes.rows) continue;
      slope = {slope.downhill + (product(neighbour) + product(row) * -1) * smoothness,
               slope.curvature + 2 * smoothness};
    }
    return slope;
  }

  void find_slopes(BatchRange range, const SweepOptions& options) {
    for_each_row(batches_.samples.size() / batch_count * (range.end - range.first), [&](std::uint32_t row) {
      const std::uint32_t* starts = &batches_.starts[std::size_t{row} * batch_count];
      const Row own = product(row);
      Row downhill;
      Row curvature;
      float misfit = 0;
      for (std::uint32_t s = starts[range.first]; s < starts[range.end]; ++s) {
        const descent::Sample& sample = batches_.samples[s];
        const Row d = product(sample.next_row) * product(sample.last_row);
        const Row magnitudes = d.magnitudes();
        const float error = sample.value - (d * own).sum();
        const float weight = sample.weight * std::min(1.F, options.huber / std::abs(error));
        downhill = downhill + d * (weight * error);
        curvature = curvature + magnitudes * (weight * magnitudes.sum());
        misfit += weight * error * error;
      }
      misfits_[row] = misfit;
      const float spread = descent::spread(rank(), starts[range.end] - starts[range.first]);
      const Slope penalty = penalty_slope(row, range.share(starts), options);
      slopes_[row] = {downhill + penalty.downhill, curvature + spread * curvature.sum() + penalty.curvature};
    });
  }

  void step_rows() {
    const float momentum = descent::momentum(rank());
    Row column_lengths[mode_count];
    for (std::uint32_t mode = 0; mode < mode_count; ++mode) {
      for (std::size_t j = 0; j < rank(); ++j) {
        column_lengths[mode] = column_lengths[mode] + core_line(mode, j).magnitudes();
      }
    }
    for_each_row(0, [&](std::uint32_t row) {
      const std::uint32_t mode = model_.modes.mode_of(row);
      const Row curvature = slopes_[row].curvature * column_lengths[mode];
      for (std::size_t j = 0; j < rank(); ++j) {
        const Row line = core_line(mode, j);
        float& move = moves_[row * Width + j];
        move = momentum * move + descent::tucker_step((line * slopes_[row].downhill).sum(),
                                                      (line.magnitudes() * curvature).sum());
        model_.rows[row * Width + j] += move;
      }
      store_product(row);
    });
  }

  void step_cores() {
    const auto cycles = static_cast<double>(model_.rows.size() * Width);
    team_.for_each(mode_count * rank(), cycles, [&](std::size_t chunk, std::size_t) {
      const std::size_t mode = chunk / rank();
      const std::size_t j = chunk % rank();
      Slope sum;
      for (std::uint32_t row = model_.modes.first_row(mode); row < model_.modes.first_row(mode + 1); ++row) {
        const Row a = Row::at(model_.rows.data(), row);
        sum = {sum.downhill + slopes_[row].downhill * a[j],
               sum.curvature + slopes_[row].curvature * (std::abs(a[j]) * a.magnitudes().sum())};
      }
      for (std::size_t r = 0; r < rank(); ++r) {
        model_.cores[(mode * Width + j) * Width + r] +=
            descent::tucker_step(sum.downhill[r], sum.curvature[r]);
      }
    });
  }

  Team team_;
  descent::Batches batches_;
  descent::TuckerModel model_;
  std::vector<float> moves_;  // the last of each element of a
  std::vector<float> products_;
  std::vector<Slope> slopes_;
  std::vector<float> misfits_;  // by row
  std::size_t peak_bytes_ = 0;
};

}  // namespace

std::unique_ptr<descent::TuckerEngine> make_tucker(std::size_t rank, std::size_t threads) {
  return make_for_rank<descent::TuckerEngine, Tucker>(rank, threads);
}

}  // namespace lacuna::kernels::cpu
