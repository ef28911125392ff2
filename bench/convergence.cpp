#include "bench/convergence.hpp"

#include <chrono>
#include <cmath>

namespace lacuna::bench {
namespace {

// Unlike root_mean_square_error, this follows the pairs' own rows.
double held_out_rmse(const kernels::Factors& factors, std::span<const kernels::Entry> entries) {
  double squares = 0;
  std::vector<float> loadings(factors.rank);
  std::optional<std::uint64_t> loaded;
  for (const auto& [origin, destination, bin, value] : entries) {
    if (loaded != kernels::pair_key(origin, destination)) {
      loaded = kernels::pair_key(origin, destination);
      for (std::size_t r = 0; r < factors.rank; ++r) loadings[r] = factors.loading(origin, destination, r);
    }
    double error = value;
    for (std::size_t r = 0; r < factors.rank; ++r)
      error -= loadings[r] * factors.time[bin * factors.rank + r];
    squares += error * error;
  }
  return entries.empty() ? 0 : std::sqrt(squares / static_cast<double>(entries.size()));
}

template <typename Work>
double ms_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

double Convergence::median_ms() const {
  std::vector<double> times;
  times.reserve(samples.size());
  for (const Sample& sample : samples) times.push_back(sample.ms);
  return median(times);
}

std::optional<double> Convergence::ms_until(double rmse) const {
  double ms = 0;
  for (const Sample& sample : samples) {
    ms += sample.ms;
    if (sample.held_out_rmse <= rmse) return ms;
  }
  return std::nullopt;
}

Convergence measure_convergence(const Problem& problem, kernels::Solver& solver,
                                const kernels::Factors& start, const kernels::SweepOptions& options,
                                std::size_t sweeps) {
  Convergence convergence;
  convergence.setup_ms = ms_of([&] {
    solver.load(problem.shape, problem.training, {});
    solver.set_factors(start);
  });
  solver.sweep(options);
  solver.set_factors(start);
  while (convergence.samples.size() < sweeps) {
    const double ms = ms_of([&] { solver.sweep(options); });
    convergence.samples.push_back({ms, held_out_rmse(solver.factors(), problem.held_out)});
  }
  convergence.peak_bytes = solver.peak_bytes();
  return convergence;
}

}  // namespace lacuna::bench
