// A priority sample of flows (Duffield, Lund and Thorup, 2007). A flow's priority is its weight over a
// uniform random number, and the highest are kept. Most flows cost one comparison, and the sample answers for
// addresses, ports, protocols and flags alike. Up to its size it is exact.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/bin.hpp"
#include "ingest/flows/partial_bin.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::flows {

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

// One flow's part in one bin.
struct OfferedFlow {
  const wire::Flow& flow;
  const wire::Address& exporter;
  Pair pair;
  const Volume& volume;
  float priority = 0;
};

struct SampledFlow {
  explicit SampledFlow(const OfferedFlow& offered);

  // A flow lighter than the floor was kept by chance, and stands for those like it that were not.
  double stands_for(float floor) const { return std::max(1.0F, floor / talker_weight(bytes, packets)); }

  wire::Address source;
  wire::Address destination;
  wire::Address exporter;
  Pair pair;
  float priority;
  float bytes;
  float packets;
  float packet_squares;
  std::uint32_t source_as;
  std::uint32_t input_interface;
  std::uint16_t source_port;
  std::uint16_t destination_port;
  std::uint8_t protocol;
  std::uint8_t tcp_flags;
};

// Cuts a full sample to half, which costs far less than keeping it in order. Returns its new floor: the
// highest priority that has been turned away.
float halve(std::vector<SampledFlow>& sample);

// What the numbers in flows are called.
struct FlowNames {
  NodeNames nodes;
  std::function<std::string(std::uint32_t)> as_number;
  std::function<std::string(wire::Address exporter, std::uint32_t index)> interface;
};

// The leading values of each kind among a sample's flows, with their rates over `width`.
std::vector<Talker> top_talkers(std::span<const SampledFlow> flows, float floor, std::size_t most_of_a_kind,
                                Duration width, const FlowNames& names);

}  // namespace lacuna::flows
