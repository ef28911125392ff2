// The definition of descent/tucker.hpp's epoch, taken from the tensor itself and not from its layout.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "kernels/descent/engines.hpp"

namespace lacuna::kernels::reference {
namespace {

using descent::mode_count;

class Tucker final : public descent::TuckerEngine {
 public:
  explicit Tucker(std::size_t rank) : TuckerEngine(rank, rank) {}

  void load(const descent::Tensor& tensor) override { tensor_ = tensor; }

  void set_model(const descent::TuckerModel& model) override {
    modes_ = model.modes;
    rows_.assign(model.rows.begin(), model.rows.end());
    moves_.assign(rows_.size(), 0);
    cores_.assign(model.cores.begin(), model.cores.end());
  }

  descent::TuckerModel model() const override {
    return {rank(), modes_, {rows_.begin(), rows_.end()}, {cores_.begin(), cores_.end()}};
  }

  void run_epoch(const SweepOptions& options) override {
    for (std::uint32_t batch = 0; batch < descent::batch_count; ++batch) {
      step_rows(slopes(batch, options));
    }
    const Slopes sums = slopes(std::nullopt, options);
    misfit_ = sums.misfit;
    step_cores(sums);
  }

  double misfit() const override { return misfit_; }

  std::size_t peak_bytes() const override { return tensor_.entry_count() * sizeof(SlabEntry); }

 private:
  // g and D, by row, with the counts that give each row's share.
  struct Slopes {
    std::vector<double> downhill;
    std::vector<double> curvature;
    std::vector<double> squared_lengths;
    std::vector<double> taken;
    std::vector<double> entries;
    double misfit = 0;
  };

  double core(std::uint32_t row, std::size_t j, std::size_t r) const {
    return cores_[(modes_.mode_of(row) * rank() + j) * rank() + r];
  }

  std::vector<double> products() const {
    std::vector<double> c(rows_.size());
    for (std::size_t index = 0; index < c.size(); ++index) {
      const std::size_t row = index / rank();
      for (std::size_t j = 0; j < rank(); ++j)
        c[index] += rows_[row * rank() + j] * core(row, j, index % rank());
    }
    return c;
  }

  void add_entry(const std::array<std::size_t, mode_count>& rows, const SlabEntry& entry, double huber,
                 const std::vector<double>& c, Slopes& sums) const {
    const auto at = [&](std::size_t mode, std::size_t r) { return c[rows[mode % mode_count] * rank() + r]; };
    double error = entry.value;
    for (std::size_t r = 0; r < rank(); ++r) error -= at(0, r) * at(1, r) * at(2, r);
    const double weight = entry.weight * (std::abs(error) > huber ? huber / std::abs(error) : 1);
    sums.misfit += weight * error * error;
    for (std::size_t mode = 0; mode < mode_count; ++mode) {
      const auto d = [&](std::size_t r) { return at(mode + 1, r) * at(mode + 2, r); };
      double length = 0;
      for (std::size_t r = 0; r < rank(); ++r) length += std::abs(d(r));
      for (std::size_t r = 0; r < rank(); ++r) {
        sums.downhill[rows[mode] * rank() + r] += weight * error * d(r);
        sums.curvature[rows[mode] * rank() + r] += weight * std::abs(d(r)) * length;
      }
      sums.squared_lengths[rows[mode]] += weight * length * length;
      ++sums.taken[rows[mode]];
    }
  }

  void add_penalties(const SweepOptions& options, double even_share, const std::vector<double>& c,
                     Slopes& sums) const {
    for (std::size_t index = 0; index < c.size(); ++index) {
      const std::size_t row = index / rank();
      const double share = sums.entries[row] > 0 ? sums.taken[row] / sums.entries[row] : even_share;
      const double ridge = row < modes_.first_bin ? options.ridge : options.time_ridge;
      sums.downhill[index] -= share * ridge * c[index];
      sums.curvature[index] +=
          share * ridge + descent::spread(rank(), sums.taken[row]) * sums.squared_lengths[row];
      for (const std::size_t neighbour : {row - 1, row + 1}) {
        if (std::min(row, neighbour) < modes_.first_bin || neighbour >= modes_.rows) continue;
        sums.downhill[index] -=
            share * options.smoothness * (c[index] - c[neighbour * rank() + index % rank()]);
        sums.curvature[index] += 2 * share * options.smoothness;
      }
    }
  }

  // Over one batch, or over all entries.
  Slopes slopes(std::optional<std::uint32_t> batch, const SweepOptions& options) const {
    const std::vector<double> c = products();
    Slopes sums{std::vector<double>(c.size()), std::vector<double>(c.size()),
                std::vector<double>(modes_.rows), std::vector<double>(modes_.rows),
                std::vector<double>(modes_.rows)};
    for (std::uint32_t bin = 0; bin < tensor_.slabs.size(); ++bin) {
      for (const SlabEntry& entry : tensor_.slabs[bin]) {
        const std::array<std::size_t, mode_count> rows{
            entry.origin, modes_.first_destination + entry.destination, modes_.first_bin + bin};
        for (const std::size_t row : rows) ++sums.entries[row];
        if (batch && batch != descent::batch_of(entry.origin, entry.destination, bin)) continue;
        add_entry(rows, entry, options.huber, c, sums);
      }
    }
    add_penalties(options, batch ? 1.0 / descent::batch_count : 1, c, sums);
    return sums;
  }

  void step_rows(const Slopes& sums) {
    std::vector<double> column_lengths(mode_count * rank());
    for (std::size_t index = 0; index < cores_.size(); ++index) {
      column_lengths[index / (rank() * rank()) * rank() + index % rank()] += std::abs(cores_[index]);
    }
    for (std::size_t index = 0; index < rows_.size(); ++index) {
      const std::size_t row = index / rank();
      double slope = 0;
      double curvature = 0;
      for (std::size_t r = 0; r < rank(); ++r) {
        const double element = core(row, index % rank(), r);
        slope += element * sums.downhill[row * rank() + r];
        curvature += std::abs(element) * column_lengths[modes_.mode_of(row) * rank() + r] *
                     sums.curvature[row * rank() + r];
      }
      moves_[index] = descent::momentum(rank()) * moves_[index] + descent::tucker_step(slope, curvature);
      rows_[index] += moves_[index];
    }
  }

  void step_cores(const Slopes& sums) {
    std::vector<double> slope(cores_.size());
    std::vector<double> curvature(cores_.size());
    for (std::size_t row = 0; row < modes_.rows; ++row) {
      const std::span a(&rows_[row * rank()], rank());
      double length = 0;
      for (const double element : a) length += std::abs(element);
      for (std::size_t j = 0; j < rank(); ++j) {
        for (std::size_t r = 0; r < rank(); ++r) {
          const std::size_t index = (modes_.mode_of(row) * rank() + j) * rank() + r;
          slope[index] += a[j] * sums.downhill[row * rank() + r];
          curvature[index] += std::abs(a[j]) * length * sums.curvature[row * rank() + r];
        }
      }
    }
    for (std::size_t index = 0; index < cores_.size(); ++index) {
      cores_[index] += descent::tucker_step(slope[index], curvature[index]);
    }
  }

  descent::Tensor tensor_;
  descent::Modes modes_;
  std::vector<double> rows_;
  std::vector<double> moves_;
  std::vector<double> cores_;
  double misfit_ = 0;
};

}  // namespace

std::unique_ptr<descent::TuckerEngine> make_tucker(std::size_t rank) {
  return std::make_unique<Tucker>(rank);
}

}  // namespace lacuna::kernels::reference
