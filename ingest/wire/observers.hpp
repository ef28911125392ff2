// Counts traffic once though several observers log it, as a cloud does at both ends of a flow.
//
// Their records need not agree, nor come in any order: each end cuts a flow into intervals of its own, by its
// own clock. So for each flow and minute, this keeps the bytes that have been counted, and how many of those
// each observer has reported. A record first takes up what its observer has yet to report, in its own minutes
// and the two beside them, and only the rest is new. The total is that of the observer that saw most.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "core/time.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::wire {

class Observers {
 public:
  explicit Observers(std::size_t most_flow_minutes) : most_(most_flow_minutes) {}

  // Cuts the flow's counts down to what no other observer has logged. A dropped flow keeps its counts, and
  // what others log of it afterwards is left out.
  void keep_new(const LoggedFlow& logged, Flow& flow);

  // Records that came after those of their time had been forgotten, and so may count twice.
  std::uint64_t unchecked() const { return unchecked_; }

 private:
  static constexpr std::size_t most_observers = 4;  // of one flow; any more are taken for the last

  struct Minute {
    std::uint64_t counted = 0;
    std::array<std::uint64_t, most_observers> reported{};
    std::array<std::uint32_t, most_observers> observers{};
    bool dropped = false;

    std::uint64_t& reported_by(std::uint32_t observer);
  };
  struct Generation {
    std::unordered_map<std::uint64_t, Minute> minutes;
    Timestamp from = Timestamp::max();
    Timestamp to = Timestamp::min();
  };

  Minute* find(std::uint64_t key);
  void make_room();

  std::size_t most_;
  Generation newer_;
  Generation older_;
  Generation forgotten_;  // only its times
  std::uint64_t unchecked_ = 0;
};

}  // namespace lacuna::wire
