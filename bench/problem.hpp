// A completion problem to time, and the timing of it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "kernels/solver.hpp"

namespace lacuna::bench {

// A sweep as the daemon asks for it, with a threshold of three times the benchmark tensors' noise.
inline constexpr kernels::SweepOptions robust_sweep{.smoothness = 1, .smoothing_rounds = 6, .huber = 0.3F};

struct Problem {
  kernels::Shape shape;
  std::vector<kernels::Entry> training;
  std::vector<kernels::Entry> held_out;
  kernels::Factors start;
};

// Reads FILE, FILE.test and FILE.start, as `torch_als.py --dump FILE` writes them. Throws std::runtime_error,
// naming the file and the cause.
Problem read_problem(const std::filesystem::path& file);

// Drawn as torch_als.py draws its starting factors, from a fixed seed.
kernels::Factors random_factors(kernels::Shape shape, std::size_t rank);

// Zero for no entries.
double root_mean_square_error(const kernels::Factors& factors, std::span<const kernels::Entry> entries);

double median(std::vector<double> values);

struct Measurement {
  double ms_per_sweep = 0;  // the median
  double setup_ms = 0;      // from entries in host memory until the first sweep can begin
  double held_out_rmse = 0;
  std::size_t peak_bytes = 0;
  kernels::SweepReport last_sweep;
};

// Starts from problem.start if it has the solver's rank, and else from random_factors.
Measurement measure(const Problem& problem, const kernels::SolverOptions& solver_options,
                    const kernels::SweepOptions& sweep_options, std::size_t sweeps);

}  // namespace lacuna::bench
