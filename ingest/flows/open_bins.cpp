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
constexpr std::size_t entries_per_talker = 2;
constexpr double largest_packet_bytes = 9216;
constexpr std::size_t parts_fetched_together = 64;

// Flows of one feed in one bin that may later be rescaled, or discarded, together.
struct Table {
  std::uint32_t unconfirmed_input = 0;
  RateSource rate_source = RateSource::announced;  // or none or fallback
  double assumed_rate = 1;                         // for those two
  double bytes = 0;
  VolumeTable volumes;
};

struct FeedTables {
  std::list<Table> tables;
  bool overflowed = false;
};

struct Bin {
  std::map<wire::FeedKey, FeedTables> feeds;
  TalkerSketch sketch;
  std::size_t entries = 0;
};

Volume volume_of(const wire::Flow& flow) {
  const double rate = flow.sampling_rate;
  const auto bytes = static_cast<double>(flow.bytes);
  const auto packets = static_cast<double>(flow.packets);
  const double packet_bytes = std::min(bytes / std::max(packets, 1.0), largest_packet_bytes);
  return {bytes * rate, packets * rate, static_cast<float>(bytes * rate * packet_bytes * rate),
          static_cast<float>(packets * rate * rate)};
}

bool is_counted_elsewhere(const wire::FeedKey& feed, const Table& table,
                          const ReportsIngress& reports_ingress) {
  return table.unconfirmed_input != 0 && reports_ingress(feed.exporter, table.unconfirmed_input);
}

std::vector<FeedBin> tallies_of(const Bin& bin, const ReportsIngress& reports_ingress) {
  std::vector<FeedBin> feeds;
  for (const auto& [key, feed] : bin.feeds) {
    FeedBin& out = feeds.emplace_back(FeedBin{.feed = key, .heard = feed.overflowed ? 0.5F : 1});
    for (const Table& table : feed.tables) {
      if (is_counted_elsewhere(key, table, reports_ingress)) continue;
      out.unrated |= table.rate_source == RateSource::none;
      table.volumes.append_to(out.tallies);
    }
  }
  return feeds;
}

}  // namespace

struct OpenBins::State {
  // Where the current batch's flows go in one bin.
  struct Target {
    std::uint64_t batch = 0;
    BinIndex index{};
    Bin* bin = nullptr;
    FeedTables* feed = nullptr;
  };

  // A flow's share of one bin, while its place in the table is on its way from memory.
  struct Part {
    const Entry* entry = nullptr;
    Volume volume;
    Bin* bin = nullptr;
    FeedTables* feed = nullptr;
    Table* table = nullptr;
  };

  bool is_full() const { return entries + late.size() >= entry_limit; }

  void grow(Bin& bin, std::size_t count) {
    bin.entries += count;
    entries += count;
  }

  // Null if there is no room for it.
  const Target* target_for(BinIndex index, const wire::FeedKey& feed) {
    Target& target = targets[static_cast<std::uint64_t>(index) % targets.size()];
    if (target.batch == batch && target.index == index) return &target;
    // A quarter more is allowed, so that bins can still record which feeds overflowed.
    if (entries >= entry_limit + entry_limit / 4) return nullptr;
    Bin& bin = bins[index];
    const auto [tables, is_new] = bin.feeds.try_emplace(feed);
    if (is_new) grow(bin, entries_per_table);
    return &(target = {batch, index, &bin, &tables->second});
  }

  static Table& table_for(const Entry& entry, FeedTables& feed) {
    const RateSource source = std::min(entry.flow->rate_source, RateSource::announced);
    for (Table& table : feed.tables) {
      if (table.unconfirmed_input == entry.unconfirmed_input && table.rate_source == source) return table;
    }
    return feed.tables.emplace_back(Table{entry.unconfirmed_input, source, entry.flow->sampling_rate});
  }

  void add_part(const Entry& entry, const Volume& part, BinIndex index, const wire::FeedKey& feed) {
    const Target* target = target_for(index, feed);
    if (target == nullptr) {
      counts.over_limit += part.bytes;
      return;
    }
    Table& table = table_for(entry, *target->feed);
    table.volumes.prefetch(entry.pair);
    parts.push_back({&entry, part, target->bin, target->feed, &table});
    if (parts.size() == parts_fetched_together) enter_parts();
  }

  void enter_parts() {
    for (const auto& [entry, volume, bin, feed, table] : parts) {
      const bool full = is_full();
      if (full && !table->volumes.contains(entry->pair)) {
        counts.over_limit += volume.bytes;
        feed->overflowed = true;
        continue;
      }
      const std::size_t before = table->volumes.size() + entries_per_talker * bin->sketch.size();
      table->volumes.add(entry->pair, volume);
      table->bytes += volume.bytes;
      if (!full) bin->sketch.offer(entry->pair.destination, *entry->flow, volume);
      grow(*bin, table->volumes.size() + entries_per_talker * bin->sketch.size() - before);
    }
    parts.clear();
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
  std::vector<Part> parts;
  std::size_t entries = 0;
  std::uint64_t batch = 0;
  std::array<Target, 128> targets;
};

OpenBins::OpenBins(const Timing& timing, std::size_t entry_limit, ByteCounts& counts)
    : state_(std::make_unique<State>(State{timing, entry_limit, counts})) {}

OpenBins::~OpenBins() = default;

std::size_t OpenBins::add(const wire::FeedKey& feed, std::span<const Entry> entries, Timestamp arrival,
                          BinIndex first_open) {
  State& state = *state_;
  const BinGrid grid = state.timing.grid;
  const Timestamp open_from = grid.start_of(first_open);
  ++state.batch;
  std::size_t late_flows = 0;
  for (const Entry& entry : entries) {
    const wire::Flow& flow = *entry.flow;
    const Volume volume = volume_of(flow);
    const Timestamp end = std::max(flow.last, flow.first + Duration(1));
    const double share_a_tick = 1 / static_cast<double>((end - flow.first).count());
    const auto part = [&](Duration time) {
      return time == end - flow.first ? volume : volume.part(share_a_tick * time.count());
    };
    Timestamp from = flow.first;
    if (from < open_from) {
      from = std::min(open_from, end);
      state.add_late(entry.pair, part(from - flow.first).bytes, arrival - flow.first);
      ++late_flows;
    }
    for (BinIndex index = grid.bin_of(from); from < end; ++index) {
      const Timestamp to = std::min(grid.end_of(index), end);
      state.add_part(entry, part(to - from), index, feed);
      from = to;
    }
  }
  state.enter_parts();
  return late_flows;
}

double OpenBins::rescale(const wire::FeedKey& feed, double rate) {
  double added = 0;
  for (auto& [index, bin] : state_->bins) {
    const auto found = bin.feeds.find(feed);
    if (found == bin.feeds.end()) continue;
    for (Table& table : found->second.tables) {
      if (table.rate_source == RateSource::announced) continue;
      const double factor = rate / table.assumed_rate;
      for (auto& [pair, volume] : table.volumes.take()) {
        volume = volume.part(factor);
        volume.byte_squares *= factor;
        volume.packet_squares *= factor;
        table.volumes.add(pair, volume);
      }
      added += table.bytes * (factor - 1);
      table.bytes *= factor;
      table.rate_source = RateSource::announced;
    }
  }
  return added;
}

void OpenBins::renumber(std::span<const NodeId> nodes) {
  state_->late.clear();
  for (auto& [index, bin] : state_->bins) {
    bin.sketch = {};
    for (auto& [key, feed] : bin.feeds) {
      for (Table& table : feed.tables) {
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
      for (const Table& table : feed.tables) bytes += table.bytes;
    }
  }
  return bytes;
}

bool OpenBins::is_crowded() const {
  return state_->entries > state_->entry_limit / 2;
}

SealedBin OpenBins::peek(BinIndex bin, const ReportsIngress& reports_ingress) const {
  const Bin& held = state_->bins.at(bin);
  return {{.index = bin, .feeds = tallies_of(held, reports_ingress)}, held.sketch};
}

SealedBin OpenBins::close(BinIndex bin, const ReportsIngress& reports_ingress) {
  State& state = *state_;
  SealedBin sealed{{.index = bin}};
  for (const auto& [pair, tally] : std::exchange(state.late, {})) sealed.bin.late.push_back(tally);
  const auto entry = state.bins.extract(bin);
  if (!entry) return sealed;

  Bin& held = entry.mapped();
  sealed.bin.feeds = tallies_of(held, reports_ingress);
  sealed.sketch = std::move(held.sketch);
  state.entries -= held.entries;
  for (const auto& [key, feed] : held.feeds) {
    for (const Table& table : feed.tables) {
      const bool elsewhere = is_counted_elsewhere(key, table, reports_ingress);
      (elsewhere ? state.counts.counted_elsewhere : state.counts.binned) += table.bytes;
    }
  }
  return sealed;
}

}  // namespace lacuna::flows
