// Notices traffic that is counted twice: the same addresses and ports, at the same time, from another
// exporter, protocol or direction. It watches a few thousand flows at a time, whatever the rate.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <vector>

#include "ingest/wire/flow.hpp"

namespace lacuna::flows {

class RepeatWatch {
 public:
  enum class Sighting : std::uint8_t { unwatched, first, repeat };

  // Every so often, it turns to other flows. The first of these is safe on any thread.
  bool is_due(Timestamp now) const { return now >= round_ends_.load(std::memory_order_relaxed); }
  void turn(Timestamp now) {
    for (auto& tag : tags_) tag = 0;
    round_ends_ = now + watch_time;
  }

  // False for nearly all flows, at once. The others are to be seen. It is safe on any thread.
  bool may_watch(const wire::Flow& flow) const {
    const std::uint64_t identity = identity_of(flow);
    const std::uint16_t tag = tags_[slot_of(identity)].load(std::memory_order_relaxed);
    return (tag == 0 || tag == tag_of(identity)) && !flow.source.is_unspecified();
  }

  // Each watched flow is `first` once, and a `repeat` at most once.
  Sighting see(const wire::FeedKey& feed, const wire::Flow& flow) {
    const std::uint64_t identity = identity_of(flow);
    Slot& slot = slots_[slot_of(identity)];
    const auto observer = static_cast<std::uint32_t>(wire::FeedKeyHash{}(feed) +
                                                     (flow.direction == wire::Direction::egress ? 1 : 0));
    if (auto& tag = tags_[slot_of(identity)]; tag == 0) {
      tag = tag_of(identity);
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
  static constexpr unsigned slot_bits = 11;
  static constexpr std::size_t slot_count = std::size_t{1} << slot_bits;
  static constexpr Duration watch_time = std::chrono::minutes(2);
  static constexpr Duration slack = std::chrono::seconds(2);

  struct Slot {
    std::uint64_t identity = 0;
    Timestamp first;
    Timestamp last;
    std::uint32_t observer = 0;
    bool repeated = false;
  };

  // Its products do not wait for each other. Only its high bits are well mixed.
  static std::uint64_t identity_of(const wire::Flow& flow) {
    const std::uint64_t ports =
        std::uint64_t{flow.source_port} << 24U | std::uint64_t{flow.destination_port} << 8U | flow.protocol;
    return flow.source.high * 0xff51afd7ed558ccdULL + flow.source.low * 0x9e3779b97f4a7c15ULL +
           flow.destination.high * 0xc4ceb9fe1a85ec53ULL + flow.destination.low * 0xbf58476d1ce4e5b9ULL +
           ports * 0x94d049bb133111ebULL;
  }
  static std::size_t slot_of(std::uint64_t identity) { return identity >> (64 - slot_bits); }
  static std::uint16_t tag_of(std::uint64_t identity) { return identity >> (48 - slot_bits) | 1U; }

  std::atomic<Timestamp> round_ends_{};
  // A little of each slot's identity, or 0 if it is free. Most flows get no further than this, which stays
  // cached.
  std::array<std::atomic<std::uint16_t>, slot_count> tags_{};
  std::vector<Slot> slots_{slot_count};
};

}  // namespace lacuna::flows
