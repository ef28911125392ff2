#include "kernels/balancer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace lacuna::kernels {
namespace {

// Conduction has settled when no part is hotter than the mean by more than this share of it.
constexpr double settled_excess = 1e-3;
constexpr int max_steps = 16;

void check_costs(std::span<const float> costs) {
  if (!std::ranges::all_of(costs, [](float cost) { return std::isfinite(cost) && cost >= 0; })) {
    throw std::invalid_argument("costs and times must be finite and not negative");
  }
}

double total(std::span<const float> costs) {
  return std::accumulate(costs.begin(), costs.end(), 0.0);
}

// Carries a partition over to a new number of chunks; each part keeps its share of them.
void stretch(std::vector<std::uint32_t>& boundaries, std::size_t chunks) {
  const std::size_t before = boundaries.back();
  const std::size_t parts = boundaries.size() - 1;
  for (std::size_t b = 0; b <= parts; ++b) {
    boundaries[b] = before == 0 ? chunks * b / parts : chunks * boundaries[b] / before;
  }
}

// The heat to the left of each chunk, and lastly all of it. A part that took longer than its model said
// has its chunks scaled up to match.
std::vector<double> heat_before_chunks(std::span<const float> costs, std::span<const float> measured,
                                       std::span<const std::uint32_t> boundaries) {
  const double measured_total = total(measured);
  const double cost_per_second = measured_total > 0 ? total(costs) / measured_total : 0;
  std::vector<double> heat(costs.size() + 1);
  for (std::size_t part = 0; part + 1 < boundaries.size(); ++part) {
    const double modelled = total(costs.subspan(boundaries[part], boundaries[part + 1] - boundaries[part]));
    const bool timed = !measured.empty() && measured[part] > 0 && modelled > 0;
    const double correction = timed ? measured[part] * cost_per_second / modelled : 1;
    for (std::size_t chunk = boundaries[part]; chunk < boundaries[part + 1]; ++chunk) {
      heat[chunk + 1] = heat[chunk] + costs[chunk] * correction;
    }
  }
  return heat;
}

// `walls` is the heat to the left of each boundary, so a part's temperature is the gap between two walls.
bool is_settled(std::span<const double> walls) {
  const double limit = (1 + settled_excess) * walls.back() / static_cast<double>(walls.size() - 1);
  return std::ranges::adjacent_find(walls, [&](double left, double right) { return right - left > limit; }) ==
         walls.end();
}

// One backward Euler step. The flow over boundary b is k times the difference in temperature after the
// step: w'[b] − w[b] = k · (w'[b−1] − 2·w'[b] + w'[b+1]), solved by Thomas's algorithm. With k = parts², even
// the slowest mode shrinks tenfold in a step.
void implicit_step(std::span<double> walls) {
  const std::size_t parts = walls.size() - 1;
  const double conductivity = static_cast<double>(parts) * static_cast<double>(parts);
  std::vector<double> coupling(parts);
  for (std::size_t b = 1; b < parts; ++b) {
    const double pivot = 1 + conductivity * (2 - coupling[b - 1]);
    coupling[b] = conductivity / pivot;
    walls[b] = (walls[b] + conductivity * walls[b - 1]) / pivot;
  }
  for (std::size_t b = parts - 1; b >= 1; --b) walls[b] += coupling[b] * walls[b + 1];
}

std::uint32_t nearest_chunk(std::span<const double> heat, double wall) {
  auto above = std::ranges::lower_bound(heat, std::min(wall, heat.back()));
  if (above != heat.begin() && wall - above[-1] < *above - wall) --above;
  return above - heat.begin();
}

}  // namespace

HeatBalancer::HeatBalancer(std::size_t parts) : boundaries_(parts + 1) {
  if (parts == 0) throw std::invalid_argument("a balancer needs at least one part");
}

void HeatBalancer::conduct(std::span<const float> chunk_costs, std::span<const float> measured) {
  const std::size_t parts = boundaries_.size() - 1;
  if (!measured.empty() && measured.size() != parts) {
    throw std::invalid_argument("there must be one measured time for each part");
  }
  check_costs(chunk_costs);
  check_costs(measured);

  stretch(boundaries_, chunk_costs.size());
  const std::vector<double> heat = heat_before_chunks(chunk_costs, measured, boundaries_);
  std::vector<double> walls(parts + 1);
  std::ranges::transform(boundaries_, walls.begin(), [&](std::uint32_t chunk) { return heat[chunk]; });
  if (is_settled(walls)) return;

  for (int step = 0; step < max_steps && !is_settled(walls); ++step) implicit_step(walls);
  // The far end of the row feels the sum of every part's error; one step more leaves no drift to speak of.
  implicit_step(walls);
  for (std::size_t b = 1; b < parts; ++b) {
    boundaries_[b] = std::max(boundaries_[b - 1], nearest_chunk(heat, walls[b]));
  }
}

double imbalance(std::span<const float> chunk_costs, std::span<const std::uint32_t> boundaries) {
  double hottest = 0;
  for (std::size_t part = 0; part + 1 < boundaries.size(); ++part) {
    const std::size_t chunks = boundaries[part + 1] - boundaries[part];
    hottest = std::max(hottest, total(chunk_costs.subspan(boundaries[part], chunks)));
  }
  return hottest > 0 ? hottest * static_cast<double>(boundaries.size() - 1) / total(chunk_costs) : 1;
}

}  // namespace lacuna::kernels
