// Local PageRank: where a walker that keeps returning to a few seed vertices spends its time.
//
// At each step the walker follows an edge, chosen by weight, with probability `damping`. Otherwise, and at a
// dangling vertex (one with no edges), it starts again from a seed. The ranks are therefore in proportion to
// the visits of separate walks that end where this one would start again, which Monte Carlo can count.
// reference/ is the definition in float64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/fallback.hpp"
#include "kernels/pagerank_walk.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels {

// The end of an edge, or a seed. Weights are positive and finite, on any scale.
struct Target {
  std::uint32_t vertex = 0;
  float weight = 1;
};

// The edges of vertex v are targets[starts[v]] up to targets[starts[v + 1]].
struct Graph {
  std::vector<std::uint32_t> starts{0};
  std::vector<Target> targets;

  std::size_t vertices() const { return starts.size() - 1; }
  std::span<const Target> edges(std::size_t vertex) const {
    return std::span(targets).subspan(starts[vertex], starts[vertex + 1] - starts[vertex]);
  }
  // Adds a vertex, whose edges are the targets added since the last one.
  void end_vertex() { starts.push_back(static_cast<std::uint32_t>(targets.size())); }
};

// Power iteration on the CPU. Like a walk it stops after max_walk_steps, or when next to nothing still moves.
std::vector<float> iterate_pagerank(const Graph& graph, std::span<const Target> seeds, float damping);

enum class Numbering : std::uint8_t { dangling_last, as_given };

// A graph as walks read it. With dangling vertices last, a vertex's number tells that a walk ends there, and
// such a vertex has no entry in `starts`.
struct WalkTable {
  explicit WalkTable(const Graph& graph, Numbering numbering = Numbering::dangling_last);

  std::vector<Choice> choices_among(std::span<const Target> seeds) const;

  // From the visits by number, the ranks by vertex.
  std::vector<float> ranks(std::span<const std::uint32_t> visits) const;

  std::vector<std::uint32_t> numbers;  // by vertex
  std::vector<std::uint32_t> starts;   // by number
  std::vector<Choice> choices;
};

struct WalkOptions {
  float damping = 0.6F;
  std::uint32_t walks = 1U << 16U;  // 1 to max_walks
};

Sequence make_sequence(const WalkOptions& options);

struct Visits {
  std::vector<std::uint32_t> counts;  // by number
  double walking_seconds = 0;         // without the copies to and from a GPU
};

// All arithmetic is on integers, so both back ends count the very same visits.
class Walker {
 public:
  virtual ~Walker() = default;
  virtual Visits walk(const WalkTable& table, std::span<const Choice> seeds, const WalkOptions& options) = 0;
};

// Throws DeviceError if the back end cannot be used.
std::unique_ptr<Walker> make_walker(Backend backend);

// Takes the fastest path for a graph's size. The ranks do not depend on the back end.
class PageRank {
 public:
  // Up to this many edges, power iteration is done before the walks would be.
  static constexpr std::size_t most_iterated_edges = 30'000;

  explicit PageRank(Backend backend, Fallback<Walker>::Factory make = make_walker)
      : walkers_(backend, std::move(make)) {}

  // The ranks sum to 1. A malformed graph, no seeds or options out of range throw std::invalid_argument.
  std::vector<float> rank(const Graph& graph, std::span<const Target> seeds, const WalkOptions& options = {});

  std::optional<std::string> take_gpu_failure() { return walkers_.take_failure(); }

 private:
  Fallback<Walker> walkers_;
};

}  // namespace lacuna::kernels
