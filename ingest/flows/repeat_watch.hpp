// Notices traffic that is counted twice: the same addresses and ports, at the same time, from another
// exporter, protocol or direction. It watches a few thousand flows at a time, whatever the rate.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>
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
    if (now >= round_ends_) {
      std::ranges::fill(tags_, 0);
      round_ends_ = now + watch_time;
    }
    const auto own_tag = static_cast<std::uint16_t>(identity >> 48U | 1U);
    std::uint16_t& tag = tags_[identity % slot_count];
    if ((tag != 0 && tag != own_tag) || flow.source.is_unspecified()) return Sighting::unwatched;

    Slot& slot = slots_[identity % slot_count];
    const auto observer = static_cast<std::uint32_t>(wire::FeedKeyHash{}(feed) +
                                                     (flow.direction == wire::Direction::egress ? 1 : 0));
    if (std::exchange(tag, own_tag) == 0) {
      slot = {identity, flow.first, flow.last, observer};
      return Sighting::first;
    }
    if (slot.identity != identity || slot.repeated) return Sighting::unwatched;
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
    Timestamp first;
    Timestamp last;
    std::uint32_t observer = 0;
    bool repeated = false;
  };

  Timestamp round_ends_;
  // A little of each slot's identity, or 0 if it is free. Most flows get no further than this, which stays
  // cached.
  std::vector<std::uint16_t> tags_ = std::vector<std::uint16_t>(slot_count);
  std::vector<Slot> slots_{slot_count};
};

}  // namespace lacuna::flows
