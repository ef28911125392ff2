#include "bench/race.hpp"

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

double Course::median_ms() const {
  std::vector<double> times;
  times.reserve(laps.size());
  for (const Lap& lap : laps) times.push_back(lap.ms);
  return median(times);
}

std::optional<double> Course::ms_until(double rmse) const {
  double ms = 0;
  for (const Lap& lap : laps) {
    ms += lap.ms;
    if (lap.held_out_rmse <= rmse) return ms;
  }
  return std::nullopt;
}

Course run_course(const Problem& problem, kernels::Solver& solver, const kernels::Factors& start,
                  const kernels::SweepOptions& options, std::size_t sweeps) {
  Course course;
  course.setup_ms = ms_of([&] {
    solver.load(problem.shape, problem.training, {});
    solver.set_factors(start);
  });
  solver.sweep(options);
  solver.set_factors(start);
  while (course.laps.size() < sweeps) {
    const double ms = ms_of([&] { solver.sweep(options); });
    course.laps.push_back({ms, held_out_rmse(solver.factors(), problem.held_out)});
  }
  course.peak_bytes = solver.peak_bytes();
  return course;
}

}  // namespace lacuna::bench
