// Top talkers, from a sample of each destination's flows in a bin.
#pragma once

#include <cstddef>
#include <vector>

#include "ingest/flows/flow_sample.hpp"
#include "ingest/flows/protection.hpp"

namespace lacuna::flows {

class TalkerSketch {
 public:
  static constexpr std::size_t flows_per_node = 256;

  // Returns whether the sketch takes more room for it.
  bool offer(const OfferedFlow& offered);
  // The priority that a flow to the node must exceed.
  float floor(std::size_t node) const { return node < floors_.size() ? floors_[node] : 0; }

  std::vector<NodeTalkers> summarise(Duration width, const FlowNames& names) const;

 private:
  std::vector<float> floors_;                      // by node
  std::vector<std::vector<SampledFlow>> samples_;  // by node: all flows above its floor
};

// A bin as it leaves the collector. Summing up its samples is left to a thread that nobody waits for.
struct SealedBin {
  PartialBin bin;
  TalkerSketch sketch;
  AddressSample addresses;
  FlowNames names;
};

PartialBin with_talkers(SealedBin sealed, Duration width);

}  // namespace lacuna::flows
