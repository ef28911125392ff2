// Notices traffic that is counted twice: the same addresses and ports, at the same time, from another
// exporter, protocol or direction. It watches a few thousand flows at a time, whatever the rate.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "ingest/wire/flow.hpp"

namespace lacuna::flows {

class RepeatWatch {
 public:
  enum class Sighting : std::uint8_t { unwatched, first, repeat };

  // Each watched flow is `first` once, and a `repeat` at most once.
  Sighting see(const wire::FeedKey& feed, const wire::Flow& flow, Timestamp now) {
    const wire::AddressHash hash;
    const std::uint64_t ports =
        std::uint64_t{flow.source_port} << 24U | std::uint64_t{flow.destination_port} << 8U | flow.protocol;
    const std::uint64_t identity = hash({hash(flow.source) ^ ports, hash(flow.destination)});
    Slot& slot = slots_[identity % slot_count];
    if (now < slot.expires && (slot.identity != identity || slot.repeated)) return Sighting::unwatched;
    if (flow.source.is_unspecified()) return Sighting::unwatched;

    const auto observer = static_cast<std::uint32_t>(wire::FeedKeyHash{}(feed) +
                                                     (flow.direction == wire::Direction::egress ? 1 : 0));
    if (now >= slot.expires) {
      slot = {identity, now + watch_time, flow.first, flow.last, observer};
      return Sighting::first;
    }
    if (slot.observer == observer) {
      slot.last = std::max(slot.last, flow.last);
      return Sighting::unwatched;
    }
    // Traffic that moves from one router to another is seen by both, but not at once.
    slot.repeated = flow.first <= slot.last + slack && flow.last >= slot.first - slack;
    return slot.repeated ? Sighting::repeat : Sighting::unwatched;
  }

 private:
  static constexpr std::size_t slot_count = 2048;
  static constexpr Duration watch_time = std::chrono::minutes(2);
  static constexpr Duration slack = std::chrono::seconds(2);

  struct Slot {
    std::uint64_t identity = 0;
    Timestamp expires;
    Timestamp first;
    Timestamp last;
    std::uint32_t observer = 0;
    bool repeated = false;
  };

  std::vector<Slot> slots_{slot_count};
};

}  // namespace lacuna::flows
