// A solver's held-out error against its running time, so that unlike methods can be compared.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "bench/problem.hpp"

namespace lacuna::bench {

struct Sample {
  double ms = 0;  // of this sweep alone
  double held_out_rmse = 0;
};

struct Convergence {
  double setup_ms = 0;
  std::size_t peak_bytes = 0;
  std::vector<Sample> samples;

  double median_ms() const;

  // The time in sweeps until the error is first at or below `rmse`.
  std::optional<double> ms_until(double rmse) const;
};

// One sweep comes first that is neither timed nor kept, since a GPU loads each kernel when it is first used.
Convergence measure_convergence(const Problem& problem, kernels::Solver& solver,
                                const kernels::Factors& start, const kernels::SweepOptions& options,
                                std::size_t sweeps);

}  // namespace lacuna::bench
