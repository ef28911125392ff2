#include "ingest/flows/open_bins.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <map>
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
};

struct Bin {
  std::map<wire::FeedKey, FeedTables> feeds;
  TalkerSketch sketch;
  AddressSample addresses;
  std::size_t entries = 0;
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
  // Where a feed's flows of one kind go in one bin.
  struct CachedTable {
    std::uint64_t generation = 0;
    wire::FeedKey feed;
    Period period;
    FlowKind kind;
    VolumesOfKind* table = nullptr;  // null if there is no room for it
  };

  // A flow's share of one bin, while its place in the table is on its way from memory.
  struct PendingPart {
    const CountedFlow* entry = nullptr;
    VolumesOfKind* table = nullptr;
    double share = 1;
  };

  bool is_full() const { return entries + late.size() >= entry_limit; }

  void grow(Bin& bin, std::size_t count) {
    bin.entries += count;
    entries += count;
  }

  VolumesOfKind* table_for(BinIndex index, const wire::FeedKey& key, const CountedFlow& entry) {
    // A quarter more is allowed, so that bins can still record which feeds overflowed.
    if (entries >= entry_limit + entry_limit / 4) return nullptr;
    const auto [opened, is_new_bin] = bins.try_emplace(index);
    Bin& bin = opened->second;
    if (is_new_bin) bin.addresses = AddressSample(protection);
    const auto [found, is_new] = bin.feeds.try_emplace(key);
    if (is_new) grow(bin, entries_per_table);
    FeedTables& feed = found->second;
    feed.exporter = key.exporter;
    const auto table = std::ranges::find(feed.tables, kind_of(entry), &VolumesOfKind::kind);
    if (table != feed.tables.end()) return &*table;
    return &feed.tables.emplace_back(VolumesOfKind{&bin, &feed, kind_of(entry), entry.flow->sampling_rate});
  }

  const CachedTable& target_for(BinIndex index, const wire::FeedKey& feed, const CountedFlow& entry) {
    const Period period{timing.grid.start_of(index), timing.grid.end_of(index)};
    CachedTable& target =
        targets[(wire::FeedKeyHash{}(feed) + static_cast<std::uint64_t>(index)) % target_count];
    const FlowKind kind = kind_of(entry);
    if (target.generation == generation && target.period.from == period.from && target.feed == feed &&
        target.kind == kind) {
      return target;
    }
    return target = {generation, feed, period, kind, table_for(index, feed, entry)};
  }

  [[gnu::always_inline]] void add_part(const CountedFlow& entry, double share, VolumesOfKind* table) {
    if (table == nullptr) {
      counts.over_limit += share * entry.volume.bytes;
      return;
    }
    table->volumes.prefetch(entry.pair);
    parts[part_count++] = {&entry, table, share};
    if (part_count == parts.size()) enter_parts();
  }

  [[gnu::always_inline]] void enter(const CountedFlow& entry, const Volume& volume, float priority,
                                    VolumesOfKind& table) {
    const bool full = is_full();
    if (full && !table.volumes.contains(entry.pair)) {
      counts.over_limit += volume.bytes;
      table.feed->overflowed = true;
      return;
    }
    Bin& bin = *table.bin;
    table.bytes += volume.bytes;
    if (table.volumes.add(entry.pair, volume)) grow(bin, 1);
    if (full) return;
    const OfferedFlow offered{*entry.flow, table.feed->exporter, entry.pair, volume, priority};
    if (bin.sketch.offer(offered)) grow(bin, entries_per_sampled_flow);
    if (bin.addresses.offer(offered)) grow(bin, entries_per_sampled_flow);
  }

  void enter_parts() {
    for (const auto& [entry, table, share] : std::span(parts).first(std::exchange(part_count, 0))) {
      if (share == 1) {
        enter(*entry, entry->volume, entry->priority, *table);
      } else {
        enter(*entry, entry->volume.part(share), static_cast<float>(entry->priority * share), *table);
      }
    }
  }

  // Adds the part of a flow from `from` on. Returns the target of its end, if it has such a part.
  const CachedTable* spread(const CountedFlow& entry, Period whole, Timestamp from,
                            const wire::FeedKey& feed) {
    const double share_a_tick = 1 / static_cast<double>((whole.to - whole.from).count());
    const CachedTable* target = &no_target;
    for (BinIndex index = timing.grid.bin_of(from); from < whole.to; ++index) {
      target = &target_for(index, feed, entry);
      const Timestamp to = std::min(target->period.to, whole.to);
      const bool is_all = from == whole.from && to == whole.to;
      add_part(entry, is_all ? 1 : share_a_tick * (to - from).count(), target->table);
      from = to;
    }
    return target;
  }

  void add_late(Pair pair, double bytes, Duration delay) {
    counts.late += bytes;
    // A shorter delay is late only for a bin that a restart closed early, which says nothing of the exporter.
    if (delay <= timing.lateness || is_full()) return;
    LateTally& tally = late[pair];
    tally = {pair, tally.bytes + bytes, std::max(tally.delay, delay)};
  }

  Timing timing;
  std::size_t entry_limit;
  ByteCounts& counts;
  std::map<BinIndex, Bin> bins;
  std::unordered_map<Pair, LateTally, PairHash> late;
  std::array<PendingPart, parts_fetched_together> parts;
  std::size_t part_count = 0;
  std::size_t entries = 0;
  std::uint64_t generation = 1;  // ends when a table goes, or changes its kind
  std::vector<CachedTable> targets{target_count};
  CachedTable no_target;
  std::shared_ptr<const Protection> protection;
};

OpenBins::OpenBins(const Timing& timing, std::size_t entry_limit, ByteCounts& counts)
    : state_(std::make_unique<State>(State{timing, entry_limit, counts})) {}

OpenBins::~OpenBins() = default;

std::size_t OpenBins::add(const wire::FeedKey& feed, std::span<const CountedFlow> entries, Timestamp arrival,
                          BinIndex first_open) {
  State& state = *state_;
  const Timestamp open_from = state.timing.grid.start_of(first_open);
  std::size_t late_flows = 0;
  // Most flows lie wholly in the bin in which the one before ended.
  const State::CachedTable* likely = &state.no_target;
  for (const CountedFlow& entry : entries) {
    const wire::Flow& flow = *entry.flow;
    const Period whole{flow.first, std::max(flow.last, flow.first + Duration(1))};
    if (whole.from >= likely->period.from && whole.to <= likely->period.to &&
        kind_of(entry) == likely->kind) {
      state.add_part(entry, 1, likely->table);
      continue;
    }
    const Timestamp from = std::clamp(open_from, whole.from, whole.to);
    if (from > whole.from) {
      const double share = to_seconds(from - whole.from) / to_seconds(whole.to - whole.from);
      state.add_late(entry.pair, share * entry.volume.bytes, arrival - flow.first);
      ++late_flows;
    }
    likely = state.spread(entry, whole, from, feed);
  }
  return late_flows;
}

void OpenBins::settle() {
  state_->enter_parts();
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
  state_->late.clear();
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
  return state_->entries > state_->entry_limit / 2;
}

SealedBin OpenBins::peek(BinIndex bin, const ReportsIngress& reports_ingress) const {
  const Bin& held = state_->bins.at(bin);
  return {{.index = bin, .feeds = tallies_of(held, reports_ingress)}, held.sketch, held.addresses};
}

SealedBin OpenBins::close(BinIndex bin, const ReportsIngress& reports_ingress) {
  State& state = *state_;
  SealedBin sealed{{.index = bin}};
  for (const auto& [pair, tally] : std::exchange(state.late, {})) sealed.bin.late.push_back(tally);
  const auto entry = state.bins.extract(bin);
  if (!entry) return sealed;

  ++state.generation;
  Bin& held = entry.mapped();
  sealed.bin.feeds = tallies_of(held, reports_ingress);
  sealed.sketch = std::move(held.sketch);
  sealed.addresses = std::move(held.addresses);
  state.entries -= held.entries;
  for (const auto& [key, feed] : held.feeds) {
    for (const VolumesOfKind& table : feed.tables) {
      const bool elsewhere = is_counted_elsewhere(key, table, reports_ingress);
      (elsewhere ? state.counts.counted_elsewhere : state.counts.binned) += table.bytes;
    }
  }
  return sealed;
}

}  // namespace lacuna::flows
