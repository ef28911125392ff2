// The bytes that simulated edges publish for one bin, and the processor time that merging them takes.
//
//     lacuna-bench-merge [EDGES [NODES [PARTNERS]]]
//
// Each node's traffic enters at two edges and goes to PARTNERS others. Every edge names 20 talkers for each
// destination that it sees.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <random>
#include <set>

#include "pipeline/cluster/merger.hpp"
#include "pipeline/state/packing.hpp"

namespace lacuna::pipeline {
namespace {

using namespace std::chrono_literals;

constexpr BinGrid grid{.width = 1min};
constexpr int bins = 6;
constexpr std::size_t default_message_limit = std::size_t{1} << 20U;

double processor_seconds() {
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

ClosedBin simulate(const std::set<Pair>& pairs, const NodeNames& nodes, BinIndex index,
                   std::mt19937_64& random) {
  constexpr double sampling_rate = 1000;
  ClosedBin bin{index, nodes, {{Measure::bytes}, {Measure::packets}}, {{"192.0.2.1", 1}}};
  std::lognormal_distribution<double> samples_of(4, 2);
  std::set<NodeId> destinations;
  for (const Pair pair : pairs) {
    const double samples = std::ceil(samples_of(random));
    const double bytes = std::round(samples * static_cast<double>(64 + random() % 1400));
    const double scale = sampling_rate / to_seconds(grid.width);
    bin.matrices[0].cells.push_back({pair, bytes * scale, static_cast<float>(bytes / samples * scale)});
    bin.matrices[1].cells.push_back({pair, samples * scale, static_cast<float>(scale)});
    destinations.insert(pair.destination);
  }
  for (const NodeId destination : destinations) {
    std::vector<Talker>& talkers = bin.talkers.emplace_back(NodeTalkers{destination}).talkers;
    for (unsigned talker = 0; talker < 20; ++talker) {
      const auto kind = static_cast<TalkerKind>(talker % 6);
      const std::string label =
          kind <= TalkerKind::destination_address
              ? fmt::format("10.{}.{}.{}", random() % 256, random() % 256, random() % 256)
              : std::to_string(random() % 32);
      talkers.push_back({kind, label, samples_of(random) * 1e4, samples_of(random) * 10});
    }
  }
  return bin;
}

void measure(std::size_t edge_count, std::uint32_t node_count, std::uint32_t partners) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): every run measures the same load
  NodeTable nodes;
  std::vector<std::set<Pair>> edges(edge_count);
  for (std::uint32_t origin = 0; origin < node_count; ++origin) {
    nodes.intern(fmt::format("node-{}", origin));
    for (std::uint32_t partner = 0; partner < partners; ++partner) {
      const Pair pair{NodeId{origin}, NodeId{(origin * 31 + partner * node_count / partners) % node_count}};
      for (const std::uint32_t edge : {origin, origin + 1}) edges[edge % edge_count].insert(pair);
    }
  }
  Store store({}, grid);
  Merger merger({.grid = grid, .patience = 30s, .revisable = 1h, .memory = 1h}, store);
  std::vector<double> seconds;
  std::size_t bytes = 0;
  std::size_t cells = 0;
  for (int number = 0; number < bins; ++number) {
    const BinIndex index{number};
    std::vector<std::string> messages;
    for (std::size_t edge = 0; edge < edge_count; ++edge) {
      const std::string packed = pack(simulate(edges[edge], nodes.names(), index, random));
      const EdgeMessage whole{fmt::format("edge-{}", edge),
                              0,
                              grid.width,
                              0s,
                              index,
                              0,
                              static_cast<std::uint32_t>(packed.size()),
                              packed};
      for (const EdgeMessage& part : split(whole, default_message_limit)) messages.push_back(encode(part));
    }
    const double began = processor_seconds();
    for (const std::string& message : messages)
      merger.take(merger.position() + 1, grid.end_of(index), message);
    Merged merged = merger.take_merged();
    store.commit(std::move(merged.changes));
    // The first two close together, once the edges are known.
    if (number < 2) continue;
    seconds.push_back(processor_seconds() - began);
    cells = merged.closed.at(0).matrices.at(0).cells.size();
    bytes = 0;
    for (const std::string& message : messages) bytes += message.size();
  }
  std::ranges::sort(seconds);
  fmt::print("{} edges, {} nodes, {} pairs: {:.2f} MB a bin, merged and stored in {:.0f} ms\n", edge_count,
             node_count, cells, static_cast<double>(bytes) / 1e6, seconds[seconds.size() / 2] * 1000);
}

}  // namespace
}  // namespace lacuna::pipeline

int main(int argc, char** argv) {
  try {
    const auto argument = [&](int at, unsigned long otherwise) {
      return at < argc ? std::max(std::stoul(argv[at]), 1UL) : otherwise;
    };
    lacuna::pipeline::measure(argument(1, 100), argument(2, 1024), argument(3, 50));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\nusage: lacuna-bench-merge [EDGES [NODES [PARTNERS]]]\n", error.what());
    return 1;
  }
}
