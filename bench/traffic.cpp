#include "bench/traffic.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <numeric>
#include <random>
#include <thread>

namespace lacuna::bench {
namespace {

constexpr std::size_t planted_rank = 16;
constexpr float noise = 0.1F;

// Scaled so that the tensor's values have a variance of 1.
std::vector<float> planted_rows(std::size_t rows, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal(0, std::pow(float{planted_rank}, -1.0F / 6));
  std::vector<float> factor(rows * planted_rank);
  for (float& value : factor) value = normal(random);
  return factor;
}

// Σ min(1, scale·wᵢ·wⱼ) over all pairs, for descending weights.
double expected_pairs(const std::vector<double>& weights, double scale) {
  double total = 0;
  double uncapped = 0;
  std::size_t capped = weights.size();
  for (const double weight : weights) {
    while (capped > 0 && scale * weight * weights[capped - 1] < 1) uncapped += weights[--capped];
    total += static_cast<double>(capped) + scale * weight * uncapped;
  }
  return total;
}

}  // namespace

Traffic::Traffic(const TrafficOptions& options)
    : options_(options),
      origin_(planted_rows(options.nodes, 1)),
      destination_(planted_rows(options.nodes, 2)) {
  for (std::uint32_t node = 0; node < options.nodes; ++node)
    activity_.push_back(std::pow(node + 1, -options.skew));
  double low = 0;
  double high = 1e12;
  for (int step = 0; step < 100; ++step) {
    const double scale = (low + high) / 2;
    (expected_pairs(activity_, scale) * options.bins < options.entries ? low : high) = scale;
  }
  for (double& activity : activity_) activity *= std::sqrt(high);
}

std::vector<kernels::SlabEntry> Traffic::slab(std::uint32_t bin, std::uint32_t draw) const {
  const std::uint32_t nodes = options_.nodes;
  const auto shift = static_cast<std::uint32_t>(std::uint64_t{bin / options_.bins} * (nodes / 3) % nodes);
  const std::vector<float> time = planted_rows(1, std::uint64_t{bin} + 3);
  std::mt19937_64 random((std::uint64_t{draw} + 1) << 32 | bin);
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
  std::normal_distribution<float> normal(0, noise);

  std::vector<kernels::SlabEntry> slab;
  slab.reserve(
      static_cast<std::size_t>(std::min(1.02 * options_.entries / options_.bins, 1.0 * nodes * nodes)));
  for (std::uint32_t origin = 0; origin < nodes; ++origin) {
    const double own = activity_[(origin + nodes - shift) % nodes];
    const auto row_start = static_cast<std::ptrdiff_t>(slab.size());
    // Skips ahead as if the chance stayed as it is, then thins by how far it has fallen.
    for (std::uint32_t place = 0; place < nodes; ++place) {
      const double bound = std::min(1.0, own * activity_[place]);
      const double skip = bound < 1 ? std::log(1 - uniform()) / std::log1p(-bound) : 0;
      if (skip >= nodes - place) break;
      place += static_cast<std::uint32_t>(skip);
      if (uniform() * bound >= own * activity_[place]) continue;
      const std::uint32_t destination = (place + shift) % nodes;
      float value = normal(random);
      for (std::size_t r = 0; r < planted_rank; ++r) {
        value += origin_[origin * planted_rank + r] * destination_[destination * planted_rank + r] * time[r];
      }
      slab.push_back({origin, destination, value});
    }
    const auto wrapped = [&](const kernels::SlabEntry& entry) { return entry.destination < shift; };
    std::rotate(slab.begin() + row_start, std::find_if(slab.begin() + row_start, slab.end(), wrapped),
                slab.end());
  }
  return slab;
}

std::vector<std::vector<kernels::SlabEntry>> Traffic::slabs(std::uint32_t first_bin,
                                                            std::uint32_t count) const {
  std::vector<std::vector<kernels::SlabEntry>> slabs(count);
  const std::uint32_t threads = std::max(1U, std::thread::hardware_concurrency());
  std::vector<std::future<void>> workers;
  workers.reserve(threads);
  for (std::uint32_t thread = 0; thread < threads; ++thread) {
    workers.push_back(std::async(std::launch::async, [&, thread] {
      for (std::uint32_t bin = thread; bin < count; bin += threads) slabs[bin] = slab(first_bin + bin);
    }));
  }
  for (std::future<void>& worker : workers) worker.get();
  return slabs;
}

}  // namespace lacuna::bench
