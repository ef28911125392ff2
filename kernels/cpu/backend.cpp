#include "kernels/cpu/backend.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "kernels/checks.hpp"
#include "kernels/cpu/factor.hpp"
#include "kernels/cpu/memory.hpp"
#include "kernels/cpu/sweeper.hpp"
#include "kernels/cpu/team.hpp"
#include "kernels/cpu/window.hpp"
#include "kernels/factor_set.hpp"

namespace lacuna::kernels::cpu {
namespace {

// Each dense pair has a system of its own, which must not dwarf its cells in memory or in time.
std::size_t min_dense_bins(std::size_t rank) {
  return system_stride(rank) / 4;
}

class CpuSolver final : public Solver {
 public:
  explicit CpuSolver(const SolverOptions& options)
      : rank_(options.rank),
        team_(options.threads),
        window_(min_dense_bins(rank_), memory_, team_),
        factors_{Factor(rank_, memory_), Factor(rank_, memory_), Factor(rank_, memory_)},
        sweeper_(rank_, window_, factors_, memory_, team_) {}

  void load(Shape shape, std::span<const Entry> entries, std::span<const float> weights) override {
    check_load(shape, entries, weights);
    window_.load(shape, entries, weights);
    for (Factor& factor : factors_) factor.resize(0);
    fit_factors_to_window();
  }

  void append(std::span<const SlabEntry> slab) override {
    check_slab(shape(), slab);
    window_.append(slab);
    fit_factors_to_window();
    Factor& time = factors_[time_mode];
    if (time.rows() > 1) std::copy_n(time.row(time.rows() - 2), rank_, time.row(time.rows() - 1));
  }

  void replace(std::uint32_t bin, std::span<const SlabEntry> slab) override {
    check_bin(shape(), bin);
    check_slab(shape(), slab);
    window_.replace(bin, slab);
  }

  void evict(std::uint32_t oldest_bins) override {
    check_evict(shape(), oldest_bins);
    window_.evict(oldest_bins);
    factors_[time_mode].drop_front(oldest_bins);
  }

  void grow(std::uint32_t origins, std::uint32_t destinations) override {
    check_grow(shape(), origins, destinations);
    window_.grow(origins, destinations);
    fit_factors_to_window();
  }

  void set_factors(const Factors& factors) override {
    check_factors(shape(), rank_, factors);
    assign_all(factors_, factors);
  }

  Factors factors() const override { return all_unpadded(factors_, rank_); }

  SweepReport sweep(const SweepOptions& options) override {
    check_sweep(options);
    const auto start = std::chrono::steady_clock::now();
    window_.review();
    const double imbalance = sweeper_.sweep(options);
    return {std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), imbalance};
  }

  Shape shape() const override { return window_.shape(); }
  std::size_t entry_count() const override { return window_.entry_count(); }
  std::size_t peak_bytes() const override { return memory_.peak_bytes(); }

 private:
  void fit_factors_to_window() {
    for (const Mode mode : {origin_mode, destination_mode, time_mode})
      factors_[mode].resize(window_.rows(mode).size());
  }

  std::size_t rank_;
  Memory memory_;
  Team team_;
  Window window_;
  std::array<Factor, 3> factors_;
  Sweeper sweeper_;
};

}  // namespace

std::unique_ptr<Solver> make_solver(const SolverOptions& options) {
  return std::make_unique<CpuSolver>(options);
}

}  // namespace lacuna::kernels::cpu
