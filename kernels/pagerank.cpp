#include "kernels/pagerank.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "kernels/cpu/pagerank.hpp"
#include "kernels/cuda/pagerank.hpp"

namespace lacuna::kernels {
namespace {

// Power iteration stops when this share of the walkers is left.
constexpr double negligible_share = 1e-4;
constexpr std::uint32_t most_sent_edges_per_walk = 16;

double total_weight(std::span<const Target> targets) {
  double total = 0;
  for (const Target& target : targets) total += target.weight;
  return total;
}

template <typename Amount>
std::vector<float> shares_of(std::span<const Amount> amounts) {
  const double scale = 1 / std::accumulate(amounts.begin(), amounts.end(), 0.0);
  std::vector<float> shares(amounts.size());
  std::ranges::transform(amounts, shares.begin(),
                         [&](Amount amount) { return static_cast<float>(amount * scale); });
  return shares;
}

// Vose's construction: each target with less than the mean weight fills its slot from one with more.
class AliasBuilder {
 public:
  explicit AliasBuilder(std::span<const std::uint32_t> numbers) : numbers_(numbers) {}

  void build(std::span<const Target> targets, Choice* slots) {
    const double scale = static_cast<double>(targets.size()) / total_weight(targets);
    if (order_.size() < targets.size()) {
      order_.resize(targets.size());
      loads_.resize(targets.size());
    }
    // The light ones from the front and the heavy ones from the back, so one that turns light is next in
    // line.
    std::size_t light = 0;
    std::size_t heavy = targets.size();
    for (std::uint32_t slot = 0; slot < targets.size(); ++slot) {
      const std::uint32_t number = numbers_[targets[slot].vertex];
      slots[slot] = {.below = number, .above = number};
      loads_[slot] = targets[slot].weight * scale;
      const bool is_light = loads_[slot] < 1;
      order_[light] = order_[heavy - 1] = slot;
      light += is_light ? 1 : 0;
      heavy -= is_light ? 0 : 1;
    }
    for (light = 0; light < heavy && heavy < targets.size(); ++light) {
      const double load = loads_[order_[light]];
      slots[order_[light]].threshold = static_cast<std::uint32_t>(std::max(load, 0.0) * 0x1p32);
      slots[order_[light]].above = slots[order_[heavy]].below;
      loads_[order_[heavy]] -= 1 - load;
      heavy += loads_[order_[heavy]] < 1 ? 1 : 0;
    }
  }

 private:
  std::span<const std::uint32_t> numbers_;
  std::vector<std::uint32_t> order_;
  std::vector<double> loads_;
};

void check_problem(const Graph& graph, std::span<const Target> seeds, const WalkOptions& options) {
  if (graph.starts.empty() || graph.starts.front() != 0 || graph.starts.back() != graph.targets.size() ||
      !std::ranges::is_sorted(graph.starts)) {
    throw std::invalid_argument("a graph's starts must rise from 0 to the number of its edges");
  }
  const auto is_sound = [&](const Target& target) {
    return target.vertex < graph.vertices() && target.weight > 0 && std::isfinite(target.weight);
  };
  if (seeds.empty() || !std::ranges::all_of(seeds, is_sound) ||
      !std::ranges::all_of(graph.targets, is_sound)) {
    throw std::invalid_argument(
        "PageRank needs seeds, and seeds and edges need a vertex and a positive weight");
  }
  const bool is_in_range = options.damping >= 0 && options.damping <= max_damping && options.walks > 0 &&
                           options.walks <= max_walks;
  if (!is_in_range) throw std::invalid_argument("the damping or the number of walks is out of range");
}

}  // namespace

std::vector<float> iterate_pagerank(const Graph& graph, std::span<const Target> seeds, float damping) {
  std::vector<double> onward(graph.vertices());
  for (std::size_t vertex = 0; vertex < onward.size(); ++vertex) {
    if (!graph.edges(vertex).empty()) onward[vertex] = damping / total_weight(graph.edges(vertex));
  }
  std::vector<double> visits(graph.vertices());
  std::vector<double> walkers(graph.vertices());
  std::vector<double> next(graph.vertices());
  const double seed_weight = total_weight(seeds);
  for (const Target& seed : seeds) walkers[seed.vertex] += seed.weight / seed_weight;
  double left = 1;
  for (int step = 0; step < max_walk_steps && left > negligible_share; ++step) {
    left = 0;
    for (std::size_t vertex = 0; vertex < visits.size(); ++vertex) {
      const double here = std::exchange(walkers[vertex], 0);
      if (here == 0) continue;
      visits[vertex] += here;
      left += here;
      const double moving = here * onward[vertex];
      for (const Target& edge : graph.edges(vertex)) next[edge.vertex] += moving * edge.weight;
    }
    walkers.swap(next);
  }
  return shares_of<double>(visits);
}

WalkTable::WalkTable(const Graph& graph, Numbering numbering)
    : numbers(graph.vertices()), choices(graph.targets.size()) {
  const auto is_stored = [&](std::size_t vertex) {
    return numbering == Numbering::as_given || !graph.edges(vertex).empty();
  };
  auto last = static_cast<std::uint32_t>(numbers.size());
  for (std::size_t vertex = 0; vertex < numbers.size(); ++vertex) {
    numbers[vertex] = is_stored(vertex) ? static_cast<std::uint32_t>(starts.size()) : --last;
    if (is_stored(vertex)) starts.push_back(graph.starts[vertex]);
  }
  starts.push_back(graph.starts.back());
  AliasBuilder builder(numbers);
  for (std::size_t vertex = 0; vertex < numbers.size(); ++vertex) {
    if (!graph.edges(vertex).empty()) builder.build(graph.edges(vertex), &choices[graph.starts[vertex]]);
  }
}

std::vector<Choice> WalkTable::choices_among(std::span<const Target> seeds) const {
  std::vector<Choice> slots(seeds.size());
  AliasBuilder(numbers).build(seeds, slots.data());
  return slots;
}

std::vector<float> WalkTable::ranks(std::span<const std::uint32_t> visits) const {
  std::vector<std::uint32_t> by_vertex(numbers.size());
  std::ranges::transform(numbers, by_vertex.begin(), [&](std::uint32_t number) { return visits[number]; });
  return shares_of<std::uint32_t>(by_vertex);
}

std::unique_ptr<Walker> make_walker(Backend backend) {
  if (backend == Backend::cpu) return cpu::make_walker();
  const GpuStatus gpu = probe_gpu();
#ifdef LACUNA_HAS_CUDA
  if (gpu.usable) return cuda::make_walker();
#endif
  throw DeviceError("no usable GPU: " + gpu.description);
}

std::vector<float> PageRank::rank(const Graph& graph, std::span<const Target> seeds,
                                  const WalkOptions& options) {
  check_problem(graph, seeds, options);
  if (graph.targets.size() <= most_iterated_edges) return iterate_pagerank(graph, seeds, options.damping);
  const WalkTable table(graph);
  const std::vector<Choice> choices = table.choices_among(seeds);
  // The GPU is worth it unless sending the table takes longer than the CPU's walks.
  const bool worth_gpu = table.choices.size() < std::size_t{most_sent_edges_per_walk} * options.walks;
  return table.ranks(
      walkers_.run(worth_gpu, [&](Walker& walker) { return walker.walk(table, choices, options); }).counts);
}

}  // namespace lacuna::kernels
