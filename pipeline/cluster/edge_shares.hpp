// Adds up the edges' partial matrices, and tells missing from zero across them.
//
// It learns what each edge usually reports of each pair. Where edges that carry a real share of a pair report
// nothing, the sum of the others is a lower bound, or the pair is missing if that sum is zero. A small share
// that is absent is made up for.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/bin.hpp"

namespace lacuna::pipeline {

// One bin, as each edge saw it.
using EdgeBins = std::map<std::string, ClosedBin>;

class EdgeShares {
 public:
  ClosedBin merge(BinIndex index, const EdgeBins& parts);

  // Takes in a bin that merge() has seen, and forgets the pairs and nodes that no bin has had since `oldest`.
  void learn(BinIndex index, const EdgeBins& parts, BinIndex oldest);

  void forget(const std::string& edge) { usual_.erase(edge); }

  template <class Archive>
  void save(Archive& archive) const {
    archive(*NodeTable(nodes_).names(), usual_);
  }
  template <class Archive>
  void load(Archive& archive) {
    std::vector<std::string> names;
    archive(names, usual_);
    for (const std::string& name : names) nodes_.intern(name);
  }

 private:
  struct Usual {
    Pair pair;
    float rate = 0;
    BinIndex seen{};

    template <class Archive>
    void serialize(Archive& archive) {
      archive(pair.origin, pair.destination, rate, seen);
    }
  };
  static constexpr std::size_t measures = 3;  // those of flows, by code; the saved form has room for no more

  // An edge's cells of each measure, ascending under our node numbers.
  std::array<std::vector<Cell>, measures> cells_of(const ClosedBin& bin);
  void merge_whole_cells(const EdgeBins& parts, ClosedBin& merged);
  void merge_talkers(const EdgeBins& parts, ClosedBin& merged);
  void forget_unused_nodes(const EdgeBins& parts);

  NodeTable nodes_;
  std::map<std::string, std::array<std::vector<Usual>, measures>> usual_;  // ascending by pair
};

}  // namespace lacuna::pipeline
