#include "completion/levels/matrix_factors.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "kernels/fallback.hpp"

namespace lacuna::completion {

namespace {

constexpr struct MatrixTuning {
  // A pair that was not measured takes its reverse's value, with this weight.
  float reverse_weight = 0.5F;
  // A full ridge from a random start collapses the fit to zero, so it is brought in over the first sweeps.
  int sweeps = 12;
  int easing_sweeps = 3;
  float easing_step = 0.25F;
  // Below this many entries the GPU takes longer to start than the CPU to finish.
  std::size_t least_gpu_entries = 200'000;
} matrix_tuning;

kernels::Factors fit_matrix(kernels::Solver& solver, MatrixSettings settings) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): every fit must start alike
  kernels::Factors factors{.rank = settings.rank};
  for (std::vector<float>* factor : {&factors.origin, &factors.destination}) {
    factor->resize(solver.shape().origins * settings.rank);
    for (float& value : *factor)
      value = 2 * static_cast<float>(random()) / static_cast<float>(std::minstd_rand::max()) - 1;
  }
  for (int sweep = 0; sweep < matrix_tuning.sweeps; ++sweep) {
    // Left free, C would grow to let A and B escape their ridge.
    factors.time.assign(settings.rank, 1);
    solver.set_factors(factors);
    const float eased = settings.ridge / settings.unit *
                        std::pow(matrix_tuning.easing_step,
                                 static_cast<float>(std::max(matrix_tuning.easing_sweeps - sweep, 0)));
    solver.sweep(
        {.ridge = eased,
         .time_ridge = eased,
         .huber = sweep == 0 ? std::numeric_limits<float>::infinity() : settings.huber / settings.unit});
    factors = solver.factors();
  }
  return factors;
}

}  // namespace

MatrixFactors::MatrixFactors(const MeshLevels& mesh, MatrixSettings settings, const Options& options)
    : unit_(settings.unit) {
  if (settings.rank == 0) return;
  std::vector<kernels::Entry> entries;
  std::vector<float> weights;
  for (const auto [pair, level] : mesh.pairs) {
    const auto origin = static_cast<std::uint32_t>(pair.origin);
    const auto destination = static_cast<std::uint32_t>(pair.destination);
    entries.push_back({origin, destination, 0, level / unit_});
    weights.push_back(1);
    if (mesh.find(reverse_of(pair)) != nullptr) continue;
    entries.push_back({destination, origin, 0, level / unit_});
    weights.push_back(matrix_tuning.reverse_weight);
  }
  kernels::Fallback<kernels::Solver> solvers(options.backend, [&](kernels::Backend backend) {
    return options.make_solver(
        {.backend = backend, .method = options.method, .rank = settings.rank, .threads = options.threads});
  });
  factors_ = solvers.run(entries.size() >= matrix_tuning.least_gpu_entries, [&](kernels::Solver& solver) {
    const auto nodes = static_cast<std::uint32_t>(mesh.nodes);
    solver.load({nodes, nodes, 1}, entries, weights);
    return fit_matrix(solver, settings);
  });
}

float MatrixFactors::value(Pair pair) const {
  const auto origin = static_cast<std::uint32_t>(pair.origin);
  const auto destination = static_cast<std::uint32_t>(pair.destination);
  float sum = 0;
  for (std::size_t r = 0; r < factors_.rank; ++r)
    sum += factors_.loading(origin, destination, r) + factors_.loading(destination, origin, r);
  return sum * unit_ / 2;
}

std::size_t fold_of(Pair pair, std::size_t folds) {
  const std::size_t hash = PairHash{}(std::min(pair, reverse_of(pair)));
  return PairHash{}({NodeId(hash >> 32U), NodeId(hash)}) % folds;
}

}  // namespace lacuna::completion
