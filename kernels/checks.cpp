#include "kernels/checks.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace lacuna::kernels {
namespace {

constexpr std::size_t min_entries_per_thread = std::size_t{1} << 21;

void require(bool holds, const char* cause) {
  if (!holds) throw std::invalid_argument(cause);
}

// What is wrong with an entry, or nothing.
std::string_view fault(Shape shape, const Entry& entry, float weight) {
  if (entry.origin >= shape.origins) return "its origin is outside the shape";
  if (entry.destination >= shape.destinations) return "its destination is outside the shape";
  if (entry.bin >= shape.bins) return "its bin is outside the shape";
  if (!std::isfinite(entry.value)) return "its value is not finite";
  if (weight > 0 && weight <= 1) return {};
  return "its weight is outside (0, 1]";
}

[[noreturn]] void reject(std::size_t entry, std::string_view cause) {
  throw std::invalid_argument("entry " + std::to_string(entry) + ": " + std::string(cause));
}

void check_factor(const std::vector<float>& factor, std::size_t size, const std::string& name) {
  if (factor.size() != size) {
    throw std::invalid_argument("the " + name + " factor has " + std::to_string(factor.size()) +
                                " values, not " + std::to_string(size));
  }
  if (!std::ranges::all_of(factor, [](float value) { return std::isfinite(value); })) {
    throw std::invalid_argument("the " + name + " factor has a value that is not finite");
  }
}

bool is_penalty(float value) {
  return std::isfinite(value) && value >= 0;
}

}  // namespace

void check_weight_count(std::size_t entries, std::size_t weights) {
  require(weights == 0 || weights == entries, "there must be no weights, or one for each entry");
}

void check_load(Shape shape, std::span<const Entry> entries, std::span<const float> weights) {
  check_weight_count(entries.size(), weights.size());
  const std::size_t parts = std::clamp<std::size_t>(entries.size() / min_entries_per_thread, 1,
                                                    std::max(1U, std::thread::hardware_concurrency()));
  const auto check_part = [=](std::size_t part) {
    const std::size_t end = entries.size() * (part + 1) / parts;
    for (std::size_t e = entries.size() * part / parts; e < end; ++e) {
      const std::string_view cause = fault(shape, entries[e], weights.empty() ? 1 : weights[e]);
      if (!cause.empty()) reject(e, cause);
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t part = 1; part < parts; ++part) {
    others.push_back(std::async(std::launch::async, check_part, part));
  }
  check_part(0);
  for (std::future<void>& other : others) other.get();
}

void check_load_scaled(Shape shape, std::size_t bins, std::span<const PairScale> pairs) {
  require(bins == shape.bins, "the shape has another number of bins");
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const PairScale& pair = pairs[index];
    require(pair.origin() < shape.origins && pair.destination() < shape.destinations,
            "a pair is outside the shape");
    require(index == 0 || pairs[index - 1].key < pair.key, "the pairs must ascend");
  }
}

void check_slab(Shape shape, std::span<const SlabEntry> slab) {
  shape.bins = 1;
  const auto pair = [&](std::size_t e) { return std::pair(slab[e].origin, slab[e].destination); };
  for (std::size_t e = 0; e < slab.size(); ++e) {
    const Entry entry{slab[e].origin, slab[e].destination, 0, slab[e].value};
    const std::string_view cause = fault(shape, entry, slab[e].weight);
    if (!cause.empty()) reject(e, cause);
    if (e > 0 && pair(e - 1) >= pair(e)) reject(e, "a slab must ascend by origin, then destination");
  }
}

void check_bin(Shape shape, std::uint32_t bin) {
  require(bin < shape.bins, "the bin is outside the shape");
}

void check_evict(Shape shape, std::uint32_t oldest_bins) {
  require(oldest_bins <= shape.bins, "more bins cannot be evicted than are held");
}

void check_grow(Shape shape, std::uint32_t origins, std::uint32_t destinations) {
  require(origins >= shape.origins && destinations >= shape.destinations,
          "the counts of origins and destinations cannot fall");
}

void check_node_factors(Shape shape, std::size_t rank, const Factors& factors) {
  require(factors.rank == rank, "the factors' rank is not the solver's");
  check_factor(factors.origin, shape.origins * rank, "origin");
  check_factor(factors.destination, shape.destinations * rank, "destination");
}

void check_factors(Shape shape, std::size_t rank, const Factors& factors) {
  check_node_factors(shape, rank, factors);
  check_factor(factors.time, shape.bins * rank, "time");
}

void check_sweep(const SweepOptions& options) {
  require(is_penalty(options.ridge) && is_penalty(options.time_ridge),
          "a ridge must be finite and 0 or more");
  require(is_penalty(options.smoothness), "the smoothness must be finite and 0 or more");
  require(options.smoothing_rounds >= 1, "there must be at least one smoothing round");
  require(options.huber > 0, "Huber's threshold must be above 0");
}

}  // namespace lacuna::kernels
