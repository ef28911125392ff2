#include "ingest/wire/connections.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace lacuna::wire {
namespace {

// Twice the longest active timeout in common use.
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

Connections::News Connections::report(std::uint64_t key, Report kind, const Counts& counts, Timestamp time) {
  key = std::max<std::uint64_t>(key, 1);
  const std::uint64_t both_ways = counts.bytes + counts.reverse_bytes;
  Entry* entry = find(key);
  if (entry == nullptr) {
    if (kind != Report::final_total && !counts.empty()) make_room(key, time) = {key, counts, both_ways, time};
    return {counts};
  }
  News news{counts, std::exchange(entry->reported, time)};
  if (kind == Report::increment) {
    entry->counted = entry->counted + counts;
    entry->last_increment_bytes = both_ways;
    return news;
  }
  // Less than has been counted is no total: it is the last increment again, or else a new count.
  if (counts.bytes >= entry->counted.bytes && counts.reverse_bytes >= entry->counted.reverse_bytes) {
    news.counts = excess(counts, entry->counted);
  } else if (kind == Report::final_total && both_ways == entry->last_increment_bytes) {
    news.counts = {};
  }
  entry->counted = counts;
  if (kind == Report::final_total) *entry = {};
  return news;
}

Connections::Entry* Connections::find(std::uint64_t key) {
  if (buckets_.empty()) return nullptr;
  Bucket& bucket = buckets_[key & (buckets_.size() - 1)];
  const auto found = std::ranges::find(bucket, key, &Entry::key);
  return found == bucket.end() ? nullptr : &*found;
}

Connections::Entry& Connections::make_room(std::uint64_t key, Timestamp now) {
  if (buckets_.empty()) buckets_.resize(1);
  while (true) {
    Entry& oldest = *std::ranges::min_element(buckets_[key & (buckets_.size() - 1)], {}, &Entry::reported);
    if (oldest.key == 0 || now - oldest.reported > most_silence) return oldest;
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
      if ((buckets_[index][way].key & half) != 0)
        std::swap(buckets_[index][way], buckets_[index + half][way]);
    }
  }
}

}  // namespace lacuna::wire
