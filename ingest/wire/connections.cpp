#include "ingest/wire/connections.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <utility>

namespace lacuna::wire {
namespace {

// This is twice the longest active timeout in common use.
constexpr Duration most_silence = std::chrono::hours(1);

Counts operator+(const Counts& left, const Counts& right) {
  return {left.bytes + right.bytes, left.packets + right.packets, left.reverse_bytes + right.reverse_bytes,
          left.reverse_packets + right.reverse_packets};
}

Counts excess(const Counts& total, const Counts& counted) {
  const auto over = [&](std::uint64_t Counts::* count) {
    return total.*count - std::min(total.*count, counted.*count);
  };
  return {over(&Counts::bytes), over(&Counts::packets), over(&Counts::reverse_bytes),
          over(&Counts::reverse_packets)};
}

}  // namespace

Connections::Increase Connections::report(std::uint64_t key, Report kind, const Counts& counts,
                                          Timestamp time) {
  key = std::max<std::uint64_t>(key, 1);
  const std::uint64_t both_ways = counts.bytes + counts.reverse_bytes;
  Connection* entry = find(key);
  if (entry == nullptr) {
    if (kind != Report::final_total && !counts.empty()) make_room(key, time) = {key, counts, both_ways, time};
    return {counts};
  }
  Increase increase{counts, std::exchange(entry->reported, time)};
  if (kind == Report::increment) {
    entry->counted = entry->counted + counts;
    entry->last_increment_bytes = both_ways;
    return increase;
  }
  // Less than has been counted is no total: it is the last increment again, or else a new count.
  if (counts.bytes >= entry->counted.bytes && counts.reverse_bytes >= entry->counted.reverse_bytes) {
    increase.counts = excess(counts, entry->counted);
  } else if (kind == Report::final_total && both_ways == entry->last_increment_bytes) {
    increase.counts = {};
  }
  entry->counted = counts;
  if (kind == Report::final_total) *entry = {};
  return increase;
}

std::array<Connections::Bucket*, 2> Connections::buckets_of(std::uint64_t key) {
  const std::size_t mask = buckets_.size() - 1;
  return {&buckets_[key & mask], &buckets_[std::rotr(key, 32) & mask]};
}

Connections::Connection* Connections::find(std::uint64_t key) {
  if (buckets_.empty()) return nullptr;
  for (Bucket* bucket : buckets_of(key)) {
    const auto found = std::ranges::find(*bucket, key, &Connection::key);
    if (found != bucket->end()) return &*found;
  }
  return nullptr;
}

Connections::Connection& Connections::make_room(std::uint64_t key, Timestamp now) {
  if (buckets_.empty()) buckets_.resize(1);
  const auto is_spare = [&](const Connection& entry) {
    return entry.key == 0 || now - entry.reported > most_silence;
  };
  const auto room_in = [&](const Bucket* bucket) { return std::ranges::count_if(*bucket, is_spare); };
  while (true) {
    Bucket* const emptier = std::ranges::max(buckets_of(key), {}, room_in);
    Connection& oldest = *std::ranges::min_element(*emptier, {}, &Connection::reported);
    if (is_spare(oldest)) return oldest;
    if (2 * buckets_.size() * Bucket().size() > most_) {
      ++forgotten_;
      return oldest;
    }
    grow();
  }
}

void Connections::grow() {
  const std::size_t half = buckets_.size();
  buckets_.resize(2 * half);
  for (std::size_t index = 0; index < half; ++index) {
    for (std::size_t way = 0; way < Bucket().size(); ++way) {
      Connection& entry = buckets_[index][way];
      const auto [one, other] = buckets_of(entry.key);
      const bool stays = one == &buckets_[index] || other == &buckets_[index];
      if (!stays) std::swap(entry, buckets_[index + half][way]);
    }
  }
}

}  // namespace lacuna::wire
