// The way from the loads of protected addresses to incidents: one for each victim.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "alerts/detector.hpp"
#include "alerts/floods/address_limits.hpp"
#include "alerts/incidents/tracker.hpp"

namespace lacuna::alerts {

class AddressFloods {
 public:
  // What the engine knows of a victim's node.
  struct Target {
    Pair scope;  // all the traffic to it
    BinContext context;
    FlowRates min_rates{};
  };
  using FindTarget = std::function<Target(const std::string& node)>;

  AddressFloods(BinGrid grid, const TimeScales& scales) : limits(scales), grid_(grid), scales_(scales) {}

  // Follows the floods through a closed bin, and raises new ones. The bin is then to be learnt by `limits`.
  void detect(const ClosedBin& bin, const FindTarget& find_target, Tracker& tracker);

  // Raises the floods that a bin's totals so far show.
  void scan_open_bin(const ClosedBin& so_far, Timestamp now, const FindTarget& find_target, Tracker& tracker);

  AddressLimits limits;

 private:
  struct Scan {
    Timestamp time;
    std::map<std::string, FlowRates> totals;  // over the whole bin's width
  };

  void raise(std::span<const JudgedLoad> loads, const FindTarget& find_target, Tracker& tracker) const;
  bool follow(TrackedIncident& tracked, std::span<const JudgedLoad> loads, BinIndex bin);

  BinGrid grid_;
  TimeScales scales_;
  std::map<BinIndex, std::deque<Scan>> scans_;  // of the last minute, oldest first
};

}  // namespace lacuna::alerts
