// Shares a pass over dense cells out among thread blocks. A *fibre* is one pair's cells along the slots, or
// one bin's along the pairs, and those are its *terms*. This is host code alone.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lacuna::kernels::cuda {

// The tensor cores take this many terms in a *step*.
inline constexpr std::uint32_t step_cells = 16;

// What one block sums.
struct alignas(16) FibreTask {
  std::uint32_t first_fibre;
  std::uint32_t fibres;
  std::uint32_t first_step;
  std::uint32_t end_step;
};

// The fibres are cut into bundles, and each bundle's steps into `parts`.
struct FibrePlan {
  std::vector<FibreTask> tasks;             // by bundle, then by part
  std::vector<std::uint32_t> group_starts;  // group g has the tasks from [g] up to [g + 1]
  std::uint32_t parts = 1;
  std::uint32_t most_steps = 0;  // of a task
};

struct FibreLimits {
  std::uint32_t multiprocessors;
  std::uint32_t most_fibres;  // in a task
  std::uint32_t most_steps;
};

// The fibres lie in groups of these sizes, and no task crosses from one into the next.
FibrePlan plan_fibres(std::span<const std::uint32_t> group_sizes, std::uint32_t steps, FibreLimits limits);

}  // namespace lacuna::kernels::cuda
