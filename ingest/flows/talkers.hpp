// Top talkers, from a priority sample (Duffield, Lund and Thorup, 2007) of each destination's flows in a bin.
// A flow's priority is its weight over a uniform random number, and the highest are kept. Most flows cost one
// comparison, and the sample answers for addresses, ports, protocols and flags alike. Up to its size it is
// exact.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/bin.hpp"
#include "ingest/flows/partial_bin.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::flows {

// Packets weigh too, so that a flood of small ones stands out beside bulk transfers.
inline float talker_weight(double bytes, double packets) {
  return static_cast<float>(bytes + 1000 * packets);
}

class Priorities {
 public:
  float draw(const Volume& volume) {
    random_ = random_ * 6364136223846793005ULL + 1442695040888963407ULL;
    const float uniform = (static_cast<float>(static_cast<std::uint32_t>(random_ >> 40U)) + 1) * 0x1p-24F;
    return talker_weight(volume.bytes, volume.packets) / uniform;
  }

 private:
  std::uint64_t random_ = 0;
};

class TalkerSketch {
 public:
  // A sample that reaches this size is cut to half, which costs far less than keeping it in order.
  static constexpr std::size_t flows_per_node = 256;

  // Returns whether the sketch takes more room for it.
  bool offer(NodeId destination, const wire::Flow& flow, const Volume& volume, float priority) {
    const std::size_t node = index_of(destination);
    return (node >= floors_.size() || priority > floors_[node]) && keep(node, flow, volume, priority);
  }

  std::vector<NodeTalkers> summarise(Duration width) const;

 private:
  struct Kept {
    wire::Address source;
    wire::Address destination;
    float priority = 0;
    float bytes = 0;
    float packets = 0;
    std::uint16_t source_port = 0;
    std::uint16_t destination_port = 0;
    std::uint8_t protocol = 0;
    std::uint8_t tcp_flags = 0;
  };

  bool keep(std::size_t node, const wire::Flow& flow, const Volume& volume, float priority);
  void summarise(std::size_t node, TalkerKind kind, double seconds, std::vector<Talker>& talkers) const;

  std::vector<float> floors_;               // by node: the highest priority that was turned away
  std::vector<std::vector<Kept>> samples_;  // by node: all flows above its floor
};

// A bin as it leaves the collector. Summing up its talkers is left to a thread that nobody waits for.
struct SealedBin {
  PartialBin bin;
  TalkerSketch sketch;
};

PartialBin with_talkers(SealedBin sealed, Duration width);

}  // namespace lacuna::flows
