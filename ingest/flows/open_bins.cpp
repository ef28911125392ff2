#include "ingest/flows/open_bins.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "ingest/flows/volume_table.hpp"

namespace lacuna::flows {
namespace {

using wire::RateSource;

// What other things take of the limit, in entries of about the same memory.
constexpr std::size_t entries_per_table = 32;
constexpr std::size_t entries_per_sampled_flow = 3;
constexpr std::size_t target_count = 1024;
constexpr std::size_t parts_fetched_together = 160;

struct Bin;
struct FeedTables;

// What sets apart the flows that may later be rescaled, or discarded, together.
struct FlowKind {
  std::uint32_t unconfirmed_input = 0;
  RateSource rate_source = RateSource::announced;  // or none or fallback

  bool operator==(const FlowKind&) const = default;
};

// The flows of one kind, from one feed, in one bin.
struct VolumesOfKind {
  Bin* bin = nullptr;
  FeedTables* feed = nullptr;
  FlowKind kind;
  double assumed_rate = 1;  // unless it is announced
  double bytes = 0;
  VolumeTable volumes;
};

struct FeedTables {
  std::list<VolumesOfKind> tables;
  bool overflowed = false;
  wire::Address exporter;
  std::size_t entries = 0;
};

struct Bin {
  std::map<wire::FeedKey, FeedTables> feeds;
  TalkerSketch sketch;
  AddressSample addresses;
  std::size_t sample_entries = 0;
};

// The floors of a bin's samples, as one thread last saw them. They only rise, so a flow that is below these
// needs no lock to be turned away.
struct KnownFloors {
  std::vector<float> nodes;
  float addresses = 0;
};

// Where a feed's flows of one kind go in one bin.
struct CachedTable {
  std::uint64_t generation = 0;
  wire::FeedKey feed;
  Period period;
  FlowKind kind;
  VolumesOfKind* table = nullptr;  // null if there is no room for it
  KnownFloors* floors = nullptr;
};

constexpr CachedTable no_target;

// A flow's share of one bin, while its place in the table is on its way from memory.
struct PendingPart {
  const CountedFlow* entry = nullptr;
  VolumesOfKind* table = nullptr;
  KnownFloors* floors = nullptr;
  double share = 1;
};

FlowKind kind_of(const CountedFlow& entry) {
  return {entry.unconfirmed_input, std::min(entry.flow->rate_source, RateSource::announced)};
}

bool is_counted_elsewhere(const wire::FeedKey& feed, const VolumesOfKind& table,
                          const ReportsIngress& reports_ingress) {
  return table.kind.unconfirmed_input != 0 && reports_ingress(feed.exporter, table.kind.unconfirmed_input);
}

std::vector<FeedBin> tallies_of(const Bin& bin, const ReportsIngress& reports_ingress) {
  std::vector<FeedBin> feeds;
  for (const auto& [key, feed] : bin.feeds) {
    FeedBin& out = feeds.emplace_back(FeedBin{.feed = key, .heard = feed.overflowed ? partly_heard : 1});
    for (const VolumesOfKind& table : feed.tables) {
      if (is_counted_elsewhere(key, table, reports_ingress)) continue;
      out.unrated |= table.kind.rate_source == RateSource::none;
      table.volumes.append_to(out.tallies);
    }
  }
  return feeds;
}

}  // namespace

struct OpenBins::State {
  Timing timing;
  std::size_t entry_limit;
  ByteCounts& counts;
  std::uint64_t generation = 1;  // ends when a table goes or changes its kind, or a sample is dropped
  std::shared_ptr<const Protection> protection;
  std::atomic<std::size_t> entries = 0;  // of the bins, and one for each late pair

  std::mutex mutex;  // for all that the feeds share
  std::map<BinIndex, Bin> bins;
  std::unordered_map<Pair, LateTally, PairHash> late;
};

struct OpenBins::Cache::State {
  std::uint64_t generation = 0;
  std::vector<CachedTable> targets{target_count};
  std::map<BinIndex, KnownFloors> floors;
  std::array<PendingPart, parts_fetched_together> parts;
};

// One call of add().
class OpenBins::Addition {
 public:
  Addition(State& state, Cache::State& cache) : state_(state), cache_(cache) {
    if (std::exchange(cache.generation, state.generation) != state.generation) cache.floors.clear();
  }

  void add(CountedBatch& batch) {
    const Timestamp open_from = state_.timing.grid.start_of(batch.first_open);
    // Most flows lie wholly in the bin in which the one before ended.
    const CachedTable* likely = &no_target;
    for (const CountedFlow& entry : batch.entries) {
      const wire::Flow& flow = *entry.flow;
      const Period whole{flow.first, std::max(flow.last, flow.first + Duration(1))};
      if (whole.from >= likely->period.from && whole.to <= likely->period.to &&
          kind_of(entry) == likely->kind) {
        add_part(entry, 1, *likely);
        continue;
      }
      const Timestamp from = std::clamp(open_from, whole.from, whole.to);
      if (from > whole.from) {
        const double share = to_seconds(from - whole.from) / to_seconds(whole.to - whole.from);
        ++batch.late_flows;
        batch.late_bytes += share * entry.volume.bytes;
        add_late(entry.pair, share * entry.volume.bytes, batch.arrival - flow.first);
      }
      likely = spread(entry, whole, from, batch.feed);
    }
  }

  double finish() {
    enter_parts();
    if (new_entries_ > 0) state_.entries += new_entries_;
    return over_limit_bytes_;
  }

 private:
  std::size_t entries() const { return old_entries_ + new_entries_; }
  bool is_full() const { return entries() >= state_.entry_limit; }

  void grow(std::size_t& owners_entries, std::size_t count) {
    owners_entries += count;
    new_entries_ += count;
  }

  void find_table(BinIndex index, const CountedFlow& entry, CachedTable& target) {
    // A quarter more is allowed, so that bins can still record which feeds overflowed.
    if (entries() >= state_.entry_limit + state_.entry_limit / 4) return;
    const std::scoped_lock lock(state_.mutex);
    const auto [opened, is_new_bin] = state_.bins.try_emplace(index);
    Bin& bin = opened->second;
    if (is_new_bin) bin.addresses = AddressSample(state_.protection);
    const auto [found, is_new] = bin.feeds.try_emplace(target.feed);
    FeedTables& feed = found->second;
    if (is_new) grow(feed.entries, entries_per_table);
    feed.exporter = target.feed.exporter;
    const auto table = std::ranges::find(feed.tables, target.kind, &VolumesOfKind::kind);
    target.table =
        table != feed.tables.end()
            ? &*table
            : &feed.tables.emplace_back(VolumesOfKind{&bin, &feed, target.kind, entry.flow->sampling_rate});
    target.floors = &cache_.floors[index];
    target.floors->addresses = bin.addresses.floor();
  }

  const CachedTable& target_for(BinIndex index, const wire::FeedKey& feed, const CountedFlow& entry) {
    const Period period{state_.timing.grid.start_of(index), state_.timing.grid.end_of(index)};
    CachedTable& target =
        cache_.targets[(wire::FeedKeyHash{}(feed) + static_cast<std::uint64_t>(index)) % target_count];
    const FlowKind kind = kind_of(entry);
    if (target.generation != cache_.generation || target.period.from != period.from || target.feed != feed ||
        target.kind != kind) {
      target = {cache_.generation, feed, period, kind};
      find_table(index, entry, target);
    }
    return target;
  }

  [[gnu::always_inline]] void add_part(const CountedFlow& entry, double share, const CachedTable& target) {
    if (target.table == nullptr) {
      over_limit_bytes_ += share * entry.volume.bytes;
      return;
    }
    target.table->volumes.prefetch(entry.pair);
    cache_.parts[part_count_++] = {&entry, target.table, target.floors, share};
    if (part_count_ == cache_.parts.size()) enter_parts();
  }

  void enter_parts() {
    for (const PendingPart& part : std::span(cache_.parts).first(std::exchange(part_count_, 0))) {
      const CountedFlow& entry = *part.entry;
      if (part.share == 1) {
        enter(part, entry.volume, entry.priority);
      } else {
        enter(part, entry.volume.part(part.share), static_cast<float>(entry.priority * part.share));
      }
    }
  }

  [[gnu::always_inline]] void enter(const PendingPart& part, const Volume& volume, float priority) {
    VolumesOfKind& table = *part.table;
    const Pair pair = part.entry->pair;
    const bool full = is_full();
    if (full && !table.volumes.contains(pair)) {
      over_limit_bytes_ += volume.bytes;
      table.feed->overflowed = true;
      return;
    }
    table.bytes += volume.bytes;
    if (table.volumes.add(pair, volume)) grow(table.feed->entries, 1);
    if (full) return;
    const OfferedFlow offered{*part.entry->flow, table.feed->exporter, pair, volume, priority};
    KnownFloors& floors = *part.floors;
    const std::size_t node = index_of(pair.destination);
    if (node >= floors.nodes.size() || priority > floors.nodes[node])
      offer_talker(offered, *table.bin, floors);
    if (priority > floors.addresses) offer_address(offered, *table.bin, floors);
  }

  void offer_talker(const OfferedFlow& offered, Bin& bin, KnownFloors& floors) {
    const std::size_t node = index_of(offered.pair.destination);
    floors.nodes.resize(std::max(floors.nodes.size(), node + 1));
    const std::scoped_lock lock(state_.mutex);
    if (bin.sketch.offer(offered)) grow(bin.sample_entries, entries_per_sampled_flow);
    floors.nodes[node] = bin.sketch.floor(node);
  }

  void offer_address(const OfferedFlow& offered, Bin& bin, KnownFloors& floors) {
    if (!bin.addresses.covers(offered.flow.destination)) return;
    const std::scoped_lock lock(state_.mutex);
    if (bin.addresses.offer(offered)) grow(bin.sample_entries, entries_per_sampled_flow);
    floors.addresses = bin.addresses.floor();
  }

  // Adds the part of a flow from `from` on. Returns the target of its end, if it has such a part.
  const CachedTable* spread(const CountedFlow& entry, Period whole, Timestamp from,
                            const wire::FeedKey& feed) {
    const double share_a_tick = 1 / static_cast<double>((whole.to - whole.from).count());
    const CachedTable* target = &no_target;
    for (BinIndex index = state_.timing.grid.bin_of(from); from < whole.to; ++index) {
      target = &target_for(index, feed, entry);
      const Timestamp to = std::min(target->period.to, whole.to);
      const bool is_all = from == whole.from && to == whole.to;
      add_part(entry, is_all ? 1 : share_a_tick * (to - from).count(), *target);
      from = to;
    }
    return target;
  }

  void add_late(Pair pair, double bytes, Duration delay) {
    // A shorter delay is late only for a bin that a restart closed early, which says nothing of the exporter.
    if (delay <= state_.timing.lateness || is_full()) return;
    const std::scoped_lock lock(state_.mutex);
    const auto [found, is_new] = state_.late.try_emplace(pair);
    LateTally& tally = found->second;
    tally = {pair, tally.bytes + bytes, std::max(tally.delay, delay)};
    if (is_new) ++new_entries_;
  }

  State& state_;
  Cache::State& cache_;
  std::size_t old_entries_ = state_.entries.load(std::memory_order_relaxed);
  std::size_t new_entries_ = 0;
  std::size_t part_count_ = 0;
  double over_limit_bytes_ = 0;
};

OpenBins::Cache::Cache() : state_(std::make_unique<State>()) {}

OpenBins::Cache::~Cache() = default;

OpenBins::OpenBins(const Timing& timing, std::size_t entry_limit, ByteCounts& counts)
    : state_(new State{timing, entry_limit, counts}) {}

OpenBins::~OpenBins() = default;

double OpenBins::add(std::span<CountedBatch> batches, Cache& cache) {
  Addition addition(*state_, *cache.state_);
  for (CountedBatch& batch : batches) addition.add(batch);
  return addition.finish();
}

void OpenBins::protect(std::shared_ptr<const Protection> protection) {
  state_->protection = std::move(protection);
}

double OpenBins::rescale(const wire::FeedKey& feed, double rate) {
  ++state_->generation;
  double added = 0;
  for (auto& [index, bin] : state_->bins) {
    const auto found = bin.feeds.find(feed);
    if (found == bin.feeds.end()) continue;
    for (VolumesOfKind& table : found->second.tables) {
      if (table.kind.rate_source == RateSource::announced) continue;
      const double factor = rate / table.assumed_rate;
      if (factor != 1) bin.addresses.give_up();
      for (auto& [pair, volume] : table.volumes.take()) {
        volume = volume.part(factor);
        volume.byte_squares *= factor;
        volume.packet_squares *= factor;
        table.volumes.add(pair, volume);
      }
      added += table.bytes * (factor - 1);
      table.bytes *= factor;
      table.kind.rate_source = RateSource::announced;
    }
  }
  return added;
}

void OpenBins::renumber(std::span<const NodeId> nodes) {
  ++state_->generation;
  state_->entries -= std::exchange(state_->late, {}).size();
  for (auto& [index, bin] : state_->bins) {
    bin.sketch = {};
    bin.addresses.give_up();
    for (auto& [key, feed] : bin.feeds) {
      for (VolumesOfKind& table : feed.tables) {
        for (const auto& [pair, volume] : table.volumes.take()) {
          table.volumes.add({nodes[index_of(pair.origin)], nodes[index_of(pair.destination)]}, volume);
        }
      }
    }
  }
}

std::optional<BinIndex> OpenBins::first_from(BinIndex bin) const {
  const auto found = state_->bins.lower_bound(bin);
  return found == state_->bins.end() ? std::nullopt : std::optional(found->first);
}

std::optional<BinIndex> OpenBins::last_before(BinIndex bin) const {
  const auto found = state_->bins.lower_bound(bin);
  return found == state_->bins.begin() ? std::nullopt : std::optional(std::prev(found)->first);
}

bool OpenBins::holds(BinIndex bin, const wire::FeedKey& feed) const {
  const auto found = state_->bins.find(bin);
  return found != state_->bins.end() && found->second.feeds.contains(feed);
}

double OpenBins::bytes() const {
  double bytes = 0;
  for (const auto& [index, bin] : state_->bins) {
    for (const auto& [key, feed] : bin.feeds) {
      for (const VolumesOfKind& table : feed.tables) bytes += table.bytes;
    }
  }
  return bytes;
}

bool OpenBins::is_crowded() const {
  return state_->entries - state_->late.size() > state_->entry_limit / 2;
}

SealedBin OpenBins::peek(BinIndex bin, const ReportsIngress& reports_ingress) const {
  const Bin& held = state_->bins.at(bin);
  return {{.index = bin, .feeds = tallies_of(held, reports_ingress)}, held.sketch, held.addresses};
}

SealedBin OpenBins::close(BinIndex bin, const ReportsIngress& reports_ingress) {
  State& state = *state_;
  SealedBin sealed{{.index = bin}};
  for (const auto& [pair, tally] : std::exchange(state.late, {})) sealed.bin.late.push_back(tally);
  state.entries -= sealed.bin.late.size();
  const auto entry = state.bins.extract(bin);
  if (!entry) return sealed;

  ++state.generation;
  Bin& held = entry.mapped();
  sealed.bin.feeds = tallies_of(held, reports_ingress);
  sealed.sketch = std::move(held.sketch);
  sealed.addresses = std::move(held.addresses);
  state.entries -= held.sample_entries;
  for (const auto& [key, feed] : held.feeds) {
    state.entries -= feed.entries;
    for (const VolumesOfKind& table : feed.tables) {
      const bool elsewhere = is_counted_elsewhere(key, table, reports_ingress);
      (elsewhere ? state.counts.counted_elsewhere : state.counts.binned) += table.bytes;
    }
  }
  return sealed;
}

}  // namespace lacuna::flows
