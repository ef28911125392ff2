// Moves flows from an exporter's clock onto the receiver's. Every kind of time field is first turned into an
// age: how long before the export it was, by the exporter's own clock.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include "core/time.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::wire {

// A datagram may be held up on its way for this long.
inline constexpr Duration most_transit_delay = std::chrono::minutes(5);

// How far `earlier` lies behind `later`, on a counter that wraps.
constexpr std::int32_t wrapped_difference(std::uint32_t later, std::uint32_t earlier) {
  return static_cast<std::int32_t>(later - earlier);
}

// Far enough from the limits of a Duration that sums of such values cannot overflow.
constexpr Duration bounded_ms(std::uint64_t milliseconds) {
  return Duration(std::min(milliseconds, std::uint64_t{1} << 60U));
}

// When a datagram was sent and received.
struct ExportTime {
  Timestamp arrival;
  Timestamp stated;     // on the exporter's clock
  Timestamp corrected;  // the same instant on the receiver's
  std::optional<std::uint32_t> uptime_ms;

  // Returns false, and leaves the flow alone, if the ages make no sense.
  bool place(Flow& flow, Duration first_age, Duration last_age) const {
    // Line cards run a little ahead of the processor that writes the header.
    constexpr Duration most_lead = std::chrono::minutes(1);
    constexpr Duration most_age = std::chrono::days(1);
    if (last_age < -most_lead || last_age > most_age) return false;
    if (first_age < last_age || first_age > last_age + most_flow_life) return false;
    flow.first = std::min(corrected - first_age, arrival);
    flow.last = std::min(corrected - last_age, arrival);
    return true;
  }
};

class ExporterClock {
 public:
  // `stated` is the header's time, or the epoch if it has none.
  ExportTime read_header(Timestamp arrival, Timestamp stated, std::optional<std::uint32_t> uptime_ms);
  Duration skew() const { return skew_; }

  // IPFIX headers have no uptime. It follows from the boot time where that is announced, and otherwise from
  // the newest flows, which are taken to have just ended.
  void announce_boot(Timestamp boot) { boot_ = boot; }
  void forget_boot();
  std::uint32_t infer_uptime_ms(Timestamp stated, std::uint32_t flow_end_ms);

 private:
  struct BootEstimate {
    std::uint32_t boot_ms = 0;  // wraps, as uptimes do
    Timestamp round_start;
    std::int32_t least_age_ms = 0;  // in this round
  };

  Duration skew_{0};
  std::optional<Timestamp> last_agreed_;
  std::optional<Timestamp> boot_;
  std::optional<BootEstimate> estimate_;
};

// The longest duration in the last ten to twenty minutes.
class RecentLongest {
 public:
  void add(Duration duration, Timestamp now);
  Duration value() const { return std::max(current_, previous_); }

 private:
  Timestamp round_start_;
  Duration current_{0};
  Duration previous_{0};
};

}  // namespace lacuna::wire
