// An exporter reports a long flow once in each active timeout. Most then begin the flow anew, but some, such
// as Junos, repeat its first start beside counts that cover only the time since the last report.
//
// A feed's largest flows are remembered, so that each report can begin where the one before ended. They also
// show the feed's timeout, which does nearly as well for all the others.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/time.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::wire {

class LongFlows {
 public:
  LongFlows() { intervals_.fill(never); }

  // Whether trim() is to see this flow. A busy feed shows its habit in a sample of its long flows, so until
  // it is found to keep starts, this is false for nearly all.
  bool concerns(const Flow& flow) const {
    const std::uint64_t ends =
        flow.source.low ^ flow.destination.low ^ flow.source_port ^ flow.destination_port;
    const Duration least = (ends & sample_mask_) == 0 ? shortest : most_flow_duration;
    return flow.last - flow.first >= least && !flow.exact_span;
  }
  // Moves the flow's start up to when its counts began.
  void trim(Flow& flow, Timestamp arrival);

  // The most that a record covers, whatever its start. Empty for a feed whose starts can be believed.
  std::optional<Duration> timeout() const {
    return timeout_ == never ? std::nullopt : std::optional(timeout_);
  }
  // Takes an announced or a saved timeout, unless the flows have shown better.
  void assume_timeout(Duration timeout);

 private:
  // This is just under the shortest active timeout of Junos.
  static constexpr Duration shortest = std::chrono::seconds(8);
  static constexpr Duration never = std::chrono::years(100);

  struct Report {
    std::uint32_t key = 0;
    float bytes = 0;
    Timestamp start;  // as the exporter gave it
    Timestamp end;
    Timestamp arrival;
  };

  struct Slot {
    Report report;
    Timestamp
        ambiguous_until;  // flows that overlap in time have had one key here, so a key names no one flow
  };

  void compare(Slot& slot, const Report& report, Flow& flow);
  void learn(Duration interval);
  void resize_sample(Timestamp now);

  std::vector<Slot> slots_;  // a hash table, in which a collision goes to the larger flow
  // The latest times between two reports of one flow, or `never` where the second had a start of its own.
  std::array<Duration, 7> intervals_{};
  std::size_t learnt_ = 0;
  Duration timeout_ = never;

  std::uint8_t sample_mask_ = 0;
  std::size_t sampled_ = 0;  // since the time below
  Timestamp sample_resized_;
};

}  // namespace lacuna::wire
