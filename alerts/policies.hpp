// What the operator has said about particular nodes and pairs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/forecast.hpp"
#include "core/incident.hpp"
#include "core/workers.hpp"

namespace lacuna::alerts {

// Where only a rate in bytes is given, the rate in packets that goes with it has packets of this size. It is
// below the mean of ordinary traffic, and well above that of a flood of small packets.
inline constexpr double modest_packet_bytes = 500;

struct Policy {
  // Names or globs. Only "*" matches the end of a total. `node` is for either end.
  std::string origin{any_node_name};
  std::string destination{any_node_name};
  std::string node{any_node_name};

  std::optional<double> sensitivity;
  std::optional<double> min_rate;
  std::optional<double> min_packet_rate;
  std::optional<bool> watch;
  std::optional<bool> habits;
  Labels labels;

  bool operator==(const Policy&) const = default;
};

// What all the policies of one scope come to.
struct Treatment {
  float gain = 1;  // of its scores: its sensitivity over the general one
  std::optional<double> min_rate;
  std::optional<double> min_packet_rate;
  bool watch = false;
  bool habits = true;

  std::optional<double> min_rate_of(Measure measure) const;
};

// Later policies override earlier ones, key by key.
class Policies {
 public:
  Policies() = default;
  Policies(std::vector<Policy> policies, double general_sensitivity);

  bool empty() const { return policies_.empty(); }

  float highest_gain() const { return highest_gain_; }

  // Call it before of(), whenever the nodes may have changed.
  void name_nodes(const NodeNames& names);
  Treatment of(Pair scope) const;
  std::vector<PairSlot> watched(const ForecastFrame& frame, const Workers& workers = {}) const;  // ascending
  // By block, 1 for each watched pair. Empty if no policy watches any.
  std::vector<Lanes> watched_lanes(const ForecastFrame& frame, const Workers& workers = {}) const;

  // Those of its scope, and those on which all its listed pairs agree.
  Labels labels_of(const Incident& incident) const;

 private:
  // A policy that has to do with a node, and which of its patterns match the node's name.
  struct Match {
    std::uint32_t policy = 0;
    std::uint8_t patterns = 0;
  };

  std::vector<Match> matches_of(const std::string& name) const;
  template <typename Visit>
  void for_each(std::span<const Match> origin, std::span<const Match> destination, Visit visit) const;
  Labels labels_of(const std::string& origin, const std::string& destination) const;

  std::vector<Policy> policies_;
  double general_sensitivity_ = 1;
  bool watches_any_ = false;
  float highest_gain_ = 1;
  NodeNames names_;
  std::vector<std::vector<Match>> by_node_;
  std::vector<Match> of_any_node_;
};

}  // namespace lacuna::alerts
