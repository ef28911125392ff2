// lacuna-bench pagerank: the walk with each of its two techniques turned off, and the paths that a query can
// take.
#include "kernels/pagerank.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "bench/commands.hpp"
#include "bench/problem.hpp"
#include "kernels/cuda/ablations/ablations.hpp"
#include "kernels/reference/pagerank.hpp"

namespace lacuna::bench {
namespace {

using kernels::Backend;
using kernels::Numbering;

constexpr std::size_t seed_count = 8;
constexpr std::size_t top_count = 100;
constexpr int repeats = 5;

struct Arguments {
  std::vector<std::uint32_t> vertices{1'000'000};
  std::vector<std::uint32_t> walks{1U << 24U};
  double dangling = 0.5;
  float damping = 0.8F;
  Backend backend = Backend::cuda;
  bool paths = false;
};

struct Query {
  kernels::Graph graph;
  std::vector<kernels::Target> seeds;
  std::vector<double> exact;
};

// Degrees in and out have heavy tails, with about 10 edges out of a vertex that has any.
Query make_query(std::uint32_t vertices, const Arguments& arguments) {
  std::uint64_t position = std::uint64_t{1} << 40U;
  const auto uniform = [&] { return static_cast<double>(kernels::random_bits(position++) >> 11U) * 0x1p-53; };
  Query query;
  for (std::uint32_t vertex = 0; vertex < vertices; ++vertex) {
    if (vertex == 0 || uniform() >= arguments.dangling) {
      const auto degree = static_cast<int>(5.3 / std::sqrt(uniform() + 1e-5));
      for (int edge = 0; edge < degree; ++edge) {
        const auto popularity = static_cast<std::uint64_t>(std::pow(uniform(), 2) * vertices);
        query.graph.targets.push_back({static_cast<std::uint32_t>(popularity * 2'654'435'761 % vertices),
                                       static_cast<float>(0.1 + uniform())});
      }
      if (query.seeds.size() < seed_count) query.seeds.push_back({vertex});
    }
    query.graph.end_vertex();
  }
  query.exact = kernels::reference::pagerank(query.graph, query.seeds, arguments.damping);
  return query;
}

// The root mean square of the relative error over the highest ranks.
double top_error(const std::vector<float>& ranks, const std::vector<double>& exact) {
  std::vector<double> top(std::min(top_count, exact.size()));
  std::ranges::partial_sort_copy(exact, top, std::greater{});
  double squares = 0;
  for (std::size_t vertex = 0; vertex < exact.size(); ++vertex) {
    if (exact[vertex] >= top.back() && exact[vertex] > 0)
      squares += std::pow(ranks[vertex] / exact[vertex] - 1, 2);
  }
  return std::sqrt(squares / static_cast<double>(top.size()));
}

std::unique_ptr<kernels::Walker> make_pseudorandom_walker([[maybe_unused]] Backend backend) {
#ifdef LACUNA_HAS_CUDA
  if (backend == Backend::cuda) return kernels::cuda::make_pseudorandom_walker();
#endif
  return kernels::reference::make_pseudorandom_walker();
}

void compare_variants(const Query& query, const Arguments& arguments) {
  const auto low_discrepancy = kernels::make_walker(arguments.backend);
  const auto pseudorandom = make_pseudorandom_walker(arguments.backend);
  for (const Numbering numbering : {Numbering::as_given, Numbering::dangling_last}) {
    const kernels::WalkTable table(query.graph, numbering);
    const std::vector<kernels::Choice> seeds = table.choices_among(query.seeds);
    for (kernels::Walker* walker : {pseudorandom.get(), low_discrepancy.get()}) {
      for (const std::uint32_t walks : arguments.walks) {
        kernels::Visits visits;
        std::vector<double> milliseconds;
        for (int repeat = 0; repeat < repeats; ++repeat) {
          visits = walker->walk(table, seeds, {arguments.damping, walks});
          milliseconds.push_back(1e3 * visits.walking_seconds);
        }
        const std::vector<float> ranks = table.ranks(visits.counts);
        fmt::print(
            R"({{"edges": {}, "renumbered": {}, "low_discrepancy": {}, "walks": {}, "walking_ms": {:.4f}, )"
            R"("distance": {:.5f}, "top_error": {:.6f}, "index_bytes": {}}})"
            "\n",
            table.choices.size(), numbering == Numbering::dangling_last, walker == low_discrepancy.get(),
            walks, median(milliseconds), kernels::reference::rank_distance(ranks, query.exact),
            top_error(ranks, query.exact), table.starts.size() * sizeof(std::uint32_t));
      }
    }
  }
}

double median_milliseconds(const std::function<void()>& work) {
  std::vector<double> times;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    work();
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  return median(times);
}

void compare_paths(const Query& query, const Arguments& arguments) {
  for (const std::uint32_t walks : arguments.walks) {
    const auto walk_on = [&](Backend backend) {
      const auto walker = kernels::make_walker(backend);
      return median_milliseconds([&] {
        const kernels::WalkTable table(query.graph);
        table.ranks(walker->walk(table, table.choices_among(query.seeds), {arguments.damping, walks}).counts);
      });
    };
    fmt::print(
        R"({{"edges": {}, "walks": {}, "iteration_ms": {:.3f}, "cpu_walks_ms": {:.3f}, "cuda_walks_ms": {}}})"
        "\n",
        query.graph.targets.size(), walks,
        median_milliseconds([&] { kernels::iterate_pagerank(query.graph, query.seeds, arguments.damping); }),
        walk_on(Backend::cpu),
        arguments.backend == Backend::cuda ? fmt::format("{:.3f}", walk_on(Backend::cuda)) : "null");
  }
}

}  // namespace

void add_pagerank(CLI::App& program) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *program.add_subcommand(
      "pagerank", "Time Monte Carlo PageRank with and without its techniques; prints JSON Lines");
  command.add_option("--vertices", arguments->vertices, "The sizes of the generated graphs")
      ->delimiter(',')
      ->check(CLI::Range(1U, 100'000'000U));
  command.add_option("--walks", arguments->walks, "The numbers of walks")
      ->delimiter(',')
      ->check(CLI::Range(1U, kernels::max_walks));
  command.add_option("--dangling", arguments->dangling, "The share of vertices without edges")
      ->check(CLI::Range(0.0, 1.0));
  command.add_option("--damping", arguments->damping, "The chance that a walk goes on")
      ->check(CLI::Range(0.F, kernels::max_damping));
  command
      .add_option_function<std::string>(
          "--backend",
          [arguments](const std::string& name) {
            arguments->backend = name == "cpu" ? Backend::cpu : Backend::cuda;
          },
          "Where to walk; cuda unless given")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  command.add_flag("--paths", arguments->paths,
                   "Instead, time whole queries by power iteration and by walks");
  command.callback([arguments] {
    for (const std::uint32_t vertices : arguments->vertices) {
      (arguments->paths ? compare_paths : compare_variants)(make_query(vertices, *arguments), *arguments);
    }
  });
}

}  // namespace lacuna::bench
