#include "daemon/cluster/spool.hpp"

#include <algorithm>

namespace lacuna::daemon {
namespace {

// These names are part of the state's format.
constexpr const char* last_bin_record = "cluster/last_bin";
constexpr const char* last_published_record = "cluster/last_published";

// A broker syncs every two minutes by default.
constexpr Duration published_lifetime = std::chrono::minutes(5);

std::optional<BinIndex> bin_in(pipeline::Store& store, const char* record) {
  const auto text = store.record(record);
  return text ? std::optional(BinIndex{std::stoll(*text)}) : std::nullopt;
}

}  // namespace

Spool::Spool(pipeline::Store& store, std::size_t limit_bytes) : limit_bytes_(limit_bytes) {
  std::map<pipeline::PartKey, std::size_t> sizes;
  std::optional<BinIndex> last_published;
  store.recovering([&] {
    sizes = store.part_sizes(pipeline::spool_part);
    last_bin_ = bin_in(store, last_bin_record);
    last_published = bin_in(store, last_published_record);
  });
  for (const auto& [key, bytes] : sizes) {
    published_[key.first] = {bytes, Clock::now()};
    bytes_ += bytes;
    last_bin_ = std::max<std::optional<BinIndex>>(last_bin_, key.first);
  }
  rewind_to(last_published);
}

std::size_t Spool::add(BinIndex bin, std::string message, pipeline::Changes& changes) {
  waiting_[bin].bytes = message.size();
  bytes_ += message.size();
  waiting_bytes_ += message.size();
  last_bin_ = bin;
  changes.parts[{bin, pipeline::spool_part}] = std::move(message);
  changes.records[last_bin_record] = std::to_string(static_cast<std::int64_t>(bin));

  while (bytes_ > limit_bytes_ && !published_.empty()) drop_oldest(published_, changes);
  std::size_t dropped = 0;
  for (; bytes_ > limit_bytes_ && waiting_.size() > 1; ++dropped) {
    waiting_bytes_ -= waiting_.begin()->second.bytes;
    drop_oldest(waiting_, changes);
  }
  return dropped;
}

// Older bins go only now, when the broker is known to have outlived them.
void Spool::mark_published(BinIndex bin, Clock::time_point now, pipeline::Changes& changes) {
  auto entry = waiting_.extract(bin);
  if (!entry) return;  // it was dropped meanwhile
  waiting_bytes_ -= entry.mapped().bytes;
  entry.mapped().published = now;
  published_.insert(std::move(entry));
  changes.records[last_published_record] = std::to_string(static_cast<std::int64_t>(bin));
  while (now - published_.begin()->second.published > published_lifetime) drop_oldest(published_, changes);
}

std::size_t Spool::rewind_to(std::optional<BinIndex> last_in_stream) {
  const std::size_t before = waiting_.size();
  while (!published_.empty() && published_.rbegin()->first > last_in_stream) {
    waiting_bytes_ += published_.rbegin()->second.bytes;
    waiting_.insert(published_.extract(std::prev(published_.end())));
  }
  return waiting_.size() - before;
}

std::optional<BinIndex> Spool::oldest_waiting() const {
  return waiting_.empty() ? std::nullopt : std::optional(waiting_.begin()->first);
}

void Spool::drop_oldest(Entries& entries, pipeline::Changes& changes) {
  changes.oldest_spooled = entries.begin()->first + 1;
  bytes_ -= entries.begin()->second.bytes;
  entries.erase(entries.begin());
}

}  // namespace lacuna::daemon
