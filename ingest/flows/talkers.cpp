#include "ingest/flows/talkers.hpp"

#include <utility>

namespace lacuna::flows {

bool TalkerSketch::offer(const OfferedFlow& offered) {
  const std::size_t node = index_of(offered.pair.destination);
  if (offered.priority <= floor(node)) return false;
  if (node >= floors_.size()) {
    floors_.resize(node + 1);
    samples_.resize(node + 1);
  }
  samples_[node].emplace_back(offered);
  if (samples_[node].size() == flows_per_node) floors_[node] = halve(samples_[node]);
  return floors_[node] == 0;
}

std::vector<NodeTalkers> TalkerSketch::summarise(Duration width, const FlowNames& names) const {
  constexpr std::size_t talkers_per_kind = 3;
  std::vector<NodeTalkers> nodes;
  for (std::size_t node = 0; node < samples_.size(); ++node) {
    NodeTalkers found{static_cast<NodeId>(node),
                      top_talkers(samples_[node], floors_[node], talkers_per_kind, width, names)};
    if (!found.talkers.empty()) nodes.push_back(std::move(found));
  }
  return nodes;
}

PartialBin with_talkers(SealedBin sealed, Duration width) {
  sealed.bin.talkers = sealed.sketch.summarise(width, sealed.names);
  std::move(sealed.addresses).summarise(width, sealed.names, sealed.bin);
  return std::move(sealed.bin);
}

}  // namespace lacuna::flows
