#include "kernels/cuda/dense/fibre_plan.hpp"

#include <algorithm>
#include <limits>

#include "kernels/cuda/device.hpp"

namespace lacuna::kernels::cuda {
namespace {

// The model of cost. Its unit is a step of eight fibres, which keep each of the four tensor cores busy.
constexpr std::uint32_t fibres_at_once = 8;
constexpr double staging_cost = 0.6;  // of a step's vectors
constexpr double task_cost = 60;
constexpr double fibre_cost = 1.5;  // of writing its sum, and reading it again

struct Cut {
  std::uint32_t fibres = 0;  // the most in a bundle
  std::uint32_t parts = 0;
};

// Large tasks waste least, but there must be enough of them to fill the card.
Cut quickest_cut(std::span<const std::uint32_t> group_sizes, std::uint32_t steps, FibreLimits limits) {
  const std::uint32_t least_parts = divide_up(steps, limits.most_steps);
  const std::uint32_t most_parts = std::clamp(limits.multiprocessors, least_parts, steps);
  Cut best;
  double least_time = std::numeric_limits<double>::infinity();
  for (std::uint32_t fibres = fibres_at_once; fibres <= limits.most_fibres; fibres += fibres_at_once) {
    std::size_t bundles = 0;
    for (const std::uint32_t size : group_sizes) bundles += divide_up(size, fibres);
    const double step_cost = static_cast<double>(fibres) / fibres_at_once + staging_cost;
    for (std::uint32_t parts = least_parts; parts <= most_parts; ++parts) {
      const auto waves = static_cast<double>(divide_up(bundles * parts, limits.multiprocessors));
      const double time = waves * (task_cost + fibres * fibre_cost + divide_up(steps, parts) * step_cost);
      if (time >= least_time) continue;
      least_time = time;
      best = {fibres, parts};
    }
  }
  return best;
}

// Where piece number `piece` begins, when `size` things are cut evenly.
std::uint32_t start_of(std::uint32_t piece, std::uint32_t pieces, std::uint64_t size) {
  return size * piece / pieces;
}

}  // namespace

FibrePlan plan_fibres(std::span<const std::uint32_t> group_sizes, std::uint32_t steps, FibreLimits limits) {
  const auto [most_fibres, parts] = quickest_cut(group_sizes, steps, limits);
  FibrePlan plan{.group_starts = {0}, .parts = parts, .most_steps = divide_up(steps, parts)};
  std::uint32_t first = 0;
  for (const std::uint32_t size : group_sizes) {
    for (std::uint32_t done = 0; done < size; done += most_fibres) {
      for (std::uint32_t part = 0; part < parts; ++part) {
        plan.tasks.push_back({first + done, std::min(most_fibres, size - done), start_of(part, parts, steps),
                              start_of(part + 1, parts, steps)});
      }
    }
    first += size;
    plan.group_starts.push_back(plan.tasks.size());
  }
  return plan;
}

}  // namespace lacuna::kernels::cuda
