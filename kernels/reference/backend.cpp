#include "kernels/reference/backend.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <deque>
#include <vector>

#include "kernels/checks.hpp"

namespace lacuna::kernels::reference {
namespace {

constexpr std::size_t origin_mode = 0;
constexpr std::size_t destination_mode = 1;
constexpr std::size_t time_mode = 2;

// One row's G = Σ w·h·hᵀ (its lower triangle) and Σ w·x·h.
class NormalEquations {
 public:
  explicit NormalEquations(std::size_t rank) : rank_(rank), gram_(rank * rank), sums_(rank) {}

  void add(std::span<const double> h, double value, double weight) {
    for (std::size_t r = 0; r < rank_; ++r) {
      sums_[r] += weight * value * h[r];
      for (std::size_t s = 0; s <= r; ++s) gram_[r * rank_ + s] += weight * h[r] * h[s];
    }
  }

  // Solves (G + guard·diag(G) + ridge·I) row = sums + pull by Cholesky's method. Thanks to the guard, a
  // pivot vanishes only for a component that no entry touches, and that component becomes zero.
  void solve(double ridge, std::span<const double> pull, std::span<double> row) const {
    std::vector<double> lower = gram_;
    const auto at = [&](std::size_t r, std::size_t s) -> double& { return lower[r * rank_ + s]; };
    const auto over_pivot = [&](double x, std::size_t r) { return at(r, r) > 0 ? x / at(r, r) : 0; };
    for (std::size_t r = 0; r < rank_; ++r) {
      at(r, r) += diagonal_guard * at(r, r) + ridge;
      for (std::size_t s = 0; s <= r; ++s) {
        double rest = at(r, s);
        for (std::size_t k = 0; k < s; ++k) rest -= at(r, k) * at(s, k);
        at(r, s) = s < r ? over_pivot(rest, s) : std::sqrt(std::max(rest, 0.0));
      }
    }
    for (std::size_t r = 0; r < rank_; ++r) {
      double rest = sums_[r] + pull[r];
      for (std::size_t k = 0; k < r; ++k) rest -= at(r, k) * row[k];
      row[r] = over_pivot(rest, r);
    }
    for (std::size_t r = rank_; r-- > 0;) {
      double rest = row[r];
      for (std::size_t k = r + 1; k < rank_; ++k) rest -= at(k, r) * row[k];
      row[r] = over_pivot(rest, r);
    }
  }

 private:
  std::size_t rank_;
  std::vector<double> gram_;
  std::vector<double> sums_;
};

class ReferenceSolver final : public Solver {
 public:
  explicit ReferenceSolver(std::size_t rank) : rank_(rank) {}

  void load(Shape shape, std::span<const Entry> entries, std::span<const float> weights) override {
    check_load(shape, entries, weights);
    slabs_.assign(shape.bins, {});
    for (std::size_t e = 0; e < entries.size(); ++e) {
      const auto& [origin, destination, bin, value] = entries[e];
      slabs_[bin].push_back({origin, destination, value, weights.empty() ? 1 : weights[e]});
    }
    factors_[origin_mode].assign(shape.origins * rank_, 0);
    factors_[destination_mode].assign(shape.destinations * rank_, 0);
    factors_[time_mode].assign(shape.bins * rank_, 0);
    note_peak();
  }

  void append(std::span<const SlabEntry> slab) override {
    check_slab(shape(), slab);
    slabs_.emplace_back(slab.begin(), slab.end());
    factors_[time_mode].resize(slabs_.size() * rank_);
    const std::size_t newest = slabs_.size() - 1;
    if (newest > 0) std::ranges::copy(row(time_mode, newest - 1), row(time_mode, newest).begin());
    note_peak();
  }

  void replace(std::uint32_t bin, std::span<const SlabEntry> slab) override {
    check_bin(shape(), bin);
    check_slab(shape(), slab);
    slabs_[bin].assign(slab.begin(), slab.end());
    note_peak();
  }

  void evict(std::uint32_t oldest_bins) override {
    check_evict(shape(), oldest_bins);
    slabs_.erase(slabs_.begin(), slabs_.begin() + oldest_bins);
    std::vector<double>& time = factors_[time_mode];
    time.erase(time.begin(), time.begin() + static_cast<std::ptrdiff_t>(oldest_bins * rank_));
  }

  void grow(std::uint32_t origins, std::uint32_t destinations) override {
    check_grow(shape(), origins, destinations);
    factors_[origin_mode].resize(origins * rank_);
    factors_[destination_mode].resize(destinations * rank_);
    note_peak();
  }

  void set_factors(const Factors& factors) override {
    check_factors(shape(), rank_, factors);
    std::ranges::copy(factors.origin, factors_[origin_mode].begin());
    std::ranges::copy(factors.destination, factors_[destination_mode].begin());
    std::ranges::copy(factors.time, factors_[time_mode].begin());
  }

  Factors factors() const override {
    const auto rounded = [&](std::size_t mode) {
      return std::vector<float>(factors_[mode].begin(), factors_[mode].end());
    };
    return {rank_, rounded(origin_mode), rounded(destination_mode), rounded(time_mode)};
  }

  SweepReport sweep(const SweepOptions& options) override {
    check_sweep(options);
    const auto start = std::chrono::steady_clock::now();
    update_nodes(origin_mode, options);
    update_nodes(destination_mode, options);
    update_time(options);
    return {.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
  }

  Shape shape() const override { return {rows(origin_mode), rows(destination_mode), rows(time_mode)}; }

  std::size_t entry_count() const override {
    std::size_t count = 0;
    for (const auto& slab : slabs_) count += slab.size();
    return count;
  }

  std::size_t peak_bytes() const override { return peak_bytes_; }

 private:
  std::uint32_t rows(std::size_t mode) const { return factors_[mode].size() / rank_; }

  std::span<double> row(std::size_t mode, std::size_t index) {
    return std::span(factors_[mode]).subspan(index * rank_, rank_);
  }

  std::vector<NormalEquations> form_equations(std::size_t mode, double huber) {
    std::vector<NormalEquations> equations(rows(mode), NormalEquations(rank_));
    std::vector<double> h(rank_);
    for (std::size_t bin = 0; bin < slabs_.size(); ++bin) {
      for (const SlabEntry& entry : slabs_[bin]) {
        const std::array<std::size_t, 3> index{entry.origin, entry.destination, bin};
        const auto row_of = [&](std::size_t m) { return row(m % 3, index[m % 3]); };
        double residual = entry.value;
        for (std::size_t r = 0; r < rank_; ++r) {
          h[r] = row_of(mode + 1)[r] * row_of(mode + 2)[r];
          residual -= row_of(mode)[r] * h[r];
        }
        const double robustness = std::abs(residual) > huber ? huber / std::abs(residual) : 1;
        equations[index[mode]].add(h, entry.value, entry.weight * robustness);
      }
    }
    return equations;
  }

  void update_nodes(std::size_t mode, const SweepOptions& options) {
    const std::vector<NormalEquations> equations = form_equations(mode, options.huber);
    const std::vector<double> no_pull(rank_);
    for (std::size_t i = 0; i < equations.size(); ++i)
      equations[i].solve(options.ridge, no_pull, row(mode, i));
  }

  void update_time(const SweepOptions& options) {
    const std::vector<NormalEquations> equations = form_equations(time_mode, options.huber);
    for (std::size_t half_round = 0; half_round < 2 * std::size_t{options.smoothing_rounds}; ++half_round) {
      for (std::size_t bin = half_round % 2; bin < equations.size(); bin += 2) {
        double ridge = options.time_ridge;
        std::vector<double> pull(rank_);
        // Before bin 0 the index wraps round, and so is outside the shape too.
        for (const std::size_t neighbour : {bin - 1, bin + 1}) {
          if (neighbour >= equations.size()) continue;
          ridge += options.smoothness;
          for (std::size_t r = 0; r < rank_; ++r)
            pull[r] += options.smoothness * row(time_mode, neighbour)[r];
        }
        equations[bin].solve(ridge, pull, row(time_mode, bin));
      }
    }
  }

  void note_peak() {
    std::size_t bytes = entry_count() * sizeof(SlabEntry);
    for (const auto& factor : factors_) bytes += factor.size() * sizeof(double);
    peak_bytes_ = std::max(peak_bytes_, bytes);
  }

  std::size_t rank_;
  std::deque<std::vector<SlabEntry>> slabs_;
  std::array<std::vector<double>, 3> factors_;
  std::size_t peak_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Solver> make_solver(std::size_t rank) {
  return std::make_unique<ReferenceSolver>(rank);
}

}  // namespace lacuna::kernels::reference
