#include "kernels/reference/pagerank.hpp"

#include <cmath>

#include "kernels/cpu/pagerank.hpp"
#include "kernels/reference/pseudorandom_draws.hpp"

namespace lacuna::kernels::reference {
namespace {

void spread(double amount, std::span<const Target> targets, std::vector<double>& ranks) {
  double total = 0;
  for (const Target& target : targets) total += target.weight;
  for (const Target& target : targets) ranks[target.vertex] += amount * target.weight / total;
}

template <typename Rank>
double distance(std::span<const Rank> ranks, std::span<const double> others) {
  double sum = 0;
  for (std::size_t vertex = 0; vertex < ranks.size(); ++vertex)
    sum += std::abs(ranks[vertex] - others[vertex]);
  return sum;
}

class PseudorandomWalker final : public Walker {
 public:
  Visits walk(const WalkTable& table, std::span<const Choice> seeds, const WalkOptions& options) override {
    return cpu::take_walks(table, seeds, options.walks, PseudorandomDraws(options.damping));
  }
};

}  // namespace

std::unique_ptr<Walker> make_pseudorandom_walker() {
  return std::make_unique<PseudorandomWalker>();
}

std::vector<double> pagerank(const Graph& graph, std::span<const Target> seeds, double damping) {
  std::vector<double> ranks(graph.vertices());
  spread(1, seeds, ranks);
  for (double change = 1; change > 1e-9;) {
    std::vector<double> next(ranks.size());
    double restarting = 1;
    for (std::size_t vertex = 0; vertex < ranks.size(); ++vertex) {
      if (graph.edges(vertex).empty()) continue;
      spread(damping * ranks[vertex], graph.edges(vertex), next);
      restarting -= damping * ranks[vertex];
    }
    spread(restarting, seeds, next);
    change = distance<double>(next, ranks);
    ranks.swap(next);
  }
  return ranks;
}

double rank_distance(std::span<const float> ranks, std::span<const double> exact) {
  return distance(ranks, exact);
}

}  // namespace lacuna::kernels::reference
