// The closed bin: all that ingest hands on, and all that the rest of Lacuna knows about traffic.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/measure.hpp"
#include "core/node.hpp"
#include "core/time.hpp"

namespace lacuna {

// One measured pair or, with any_node at an end, one measured total. A pair that has no cell is missing; a
// cell that holds 0 is a measured zero.
struct Cell {
  Pair pair;
  double value = 0;
  // What one sampled packet adds to the value, so value / quantum counts the samples. 0 if unknown. For a
  // ratio it is likewise 1 / the number of probes.
  float quantum = 0;
  // Records were lost: the true value is at least this. It can show a surge, but not a drop.
  bool lower_bound = false;
  // Its sampling rate has just been corrected, so it cannot be compared with the pair's past.
  bool rescaled = false;

  bool operator==(const Cell&) const = default;
};

struct Matrix {
  Measure measure = Measure::value;
  std::vector<Cell> cells;  // ascending by pair, each pair once

  bool operator==(const Matrix&) const = default;
};

// How much of one exporter's data arrived during a bin.
struct ExporterDelivery {
  std::string exporter;
  float share = 1;  // of its records that arrived; 0 when it was silent

  bool operator==(const ExporterDelivery&) const = default;
};

enum class TalkerKind : std::uint8_t {
  source_address,
  destination_address,
  source_port,
  destination_port,
  protocol,
  tcp_flags,
  source_as,
  input_interface
};

std::string_view name_of(TalkerKind kind);

// An address, port, protocol, AS or the like that makes up much of the traffic to a node.
struct Talker {
  TalkerKind kind = TalkerKind::source_address;
  std::string label;
  double bytes_per_second = 0;
  double packets_per_second = 0;
  // In a bin: the node that most of it comes from, if that is known, and how much comes from there.
  std::string origin;
  float origin_bytes_per_second = 0;
  float origin_packets_per_second = 0;

  bool operator==(const Talker&) const = default;
};

// Packets weigh too, so that a flood of small ones stands out beside bulk transfers.
inline float talker_weight(double bytes, double packets) {
  return static_cast<float>(bytes + 1000 * packets);
}

struct NodeTalkers {
  NodeId destination{};
  std::vector<Talker> talkers;

  bool operator==(const NodeTalkers&) const = default;
};

// Bytes, and then packets, a second.
using FlowRates = std::array<double, 2>;

// The traffic to one of the busiest addresses or small subnets in the protected prefixes.
struct AddressLoad {
  std::string address;  // a subnet has its length, as in 192.0.2.0/24
  std::string subnet;   // that holds the address; empty for a subnet
  std::string node;
  FlowRates rates{};
  FlowRates limits{};  // as configured, or 0
  float error = 0;     // that sampling gives the rates, as a share of them
  std::vector<Talker> talkers;

  bool operator==(const AddressLoad&) const = default;
};

// Self-contained, so that it can cross a thread, a disk or a network. Node ids mean nothing without
// `nodes`: across bins, a node is its name.
struct ClosedBin {
  BinIndex index{};
  NodeNames nodes;               // never null
  std::vector<Matrix> matrices;  // at most one a measure; none if nothing was measured
  std::vector<ExporterDelivery> exporters;
  std::vector<NodeTalkers> talkers;
  std::uint64_t protection = 0;        // the fingerprint of the protected prefixes; 0 if none was watched
  std::vector<AddressLoad> addresses;  // ascending
};

}  // namespace lacuna
