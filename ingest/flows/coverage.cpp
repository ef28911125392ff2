#include "ingest/flows/coverage.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ingest/flows/pair_volume.hpp"

namespace lacuna::flows {
namespace {

using namespace std::chrono_literals;

// A pair that stays idle, or a feed that stays silent, is forgotten after this long.
constexpr Duration retention = 7 * 24h;
// An exporter that samples but has not said so yet looks like one that does not. It is given this many bins.
constexpr std::uint32_t bins_to_announce_rate = 8;
constexpr Duration longest_active_timeout = 1h;
// Traffic that came late is expected to do so for its delay, plus this fraction of it, plus this many bins.
constexpr int delay_margin_divisor = 4;
constexpr std::int64_t delay_margin_bins = 2;
constexpr std::uint64_t bins_per_revision = 60;

using Qualities = std::unordered_map<std::uint32_t, FeedQuality>;

struct FeedTally {
  Pair pair;
  std::uint32_t feed = 0;
  Volume volume;
};

void append(std::vector<FeedTally>& tallies, const FeedBin& feed, std::uint32_t id) {
  for (const auto& [pair, volume] : feed.tallies) tallies.push_back({pair, id, volume});
}

void sort(std::vector<FeedTally>& tallies) {
  std::ranges::sort(tallies, {},
                    [](const FeedTally& tally) { return std::pair(tally.pair.key(), tally.feed); });
}

// Takes from the front of a list that is ordered by pair.
template <class Item>
std::span<const Item> take(std::span<const Item>& items, Pair pair) {
  while (!items.empty() && items.front().pair < pair) items = items.subspan(1);
  std::size_t count = 0;
  while (count < items.size() && items[count].pair == pair) ++count;
  return std::exchange(items, items.subspan(count)).first(count);
}

// Feeds that have been forgotten are left out.
void join(std::span<const PairFeed> pair_feeds, std::span<const FeedTally> tallies,
          const Qualities& qualities, std::vector<Contribution>& contributions) {
  contributions.clear();
  while (!pair_feeds.empty() || !tallies.empty()) {
    const bool known =
        !pair_feeds.empty() && (tallies.empty() || pair_feeds.front().feed <= tallies.front().feed);
    Contribution part{known ? pair_feeds.front() : PairFeed{tallies.front().feed}};
    if (known) pair_feeds = pair_feeds.subspan(1);
    for (; !tallies.empty() && tallies.front().feed == part.pair_feed.feed; tallies = tallies.subspan(1)) {
      part.volume += tallies.front().volume;
    }
    const auto quality = qualities.find(part.pair_feed.feed);
    if (quality == qualities.end()) continue;
    part.quality = quality->second;
    contributions.push_back(part);
  }
}

// Traffic that came late will do so again, within about the same delay.
void note_late(KnownPair& pair, std::span<const LateTally> late, BinIndex bin, Duration width) {
  for (const LateTally& tally : late) {
    if (tally.bytes <= significant_share * pair.usual_bytes) continue;
    const Duration delay = std::min(tally.delay, longest_active_timeout);
    pair.late_until =
        std::max(pair.late_until, bin + ((delay + delay / delay_margin_divisor) / width + delay_margin_bins));
  }
}

class Matrices {
 public:
  explicit Matrices(Duration width) : seconds_(to_seconds(width)) {}

  void add(Pair pair, const PairVolume& measured) {
    const auto& [volume, lower_bound, byte_quantum, packet_quantum, rescaled] = measured;
    if (lower_bound && volume.bytes == 0 && volume.packets == 0) return;
    bytes_.cells.push_back(
        {pair, volume.bytes / seconds_, static_cast<float>(byte_quantum / seconds_), lower_bound, rescaled});
    packets_.cells.push_back({pair, volume.packets / seconds_, static_cast<float>(packet_quantum / seconds_),
                              lower_bound, rescaled});
  }

  void move_to(ClosedBin& bin) {
    if (bytes_.cells.empty()) return;
    bin.matrices.push_back(std::move(bytes_));
    bin.matrices.push_back(std::move(packets_));
  }

 private:
  double seconds_;
  Matrix bytes_{Measure::bytes};
  Matrix packets_{Measure::packets};
};

// An exporter is as well heard as its best feed: others may be idle line cards, or left over from a restart.
std::vector<ExporterDelivery> deliveries_of(const std::vector<FeedBin>& feeds) {
  std::map<std::string_view, float> shares;
  for (const FeedBin& feed : feeds) {
    float& share = shares[feed.exporter];
    share = std::max(share, feed.heard * feed.arrived);
  }
  std::vector<ExporterDelivery> deliveries;
  deliveries.reserve(shares.size());
  for (const auto& [exporter, share] : shares) deliveries.push_back({std::string(exporter), share});
  return deliveries;
}

using PairWithFeeds = std::pair<KnownPair, std::vector<PairFeed>>;

void lay_out(std::vector<PairWithFeeds> pairs, CoverageHistory& history) {
  std::ranges::sort(pairs, {}, [](const PairWithFeeds& entry) { return entry.first.pair; });
  history.pairs.clear();
  history.pair_feeds.clear();
  for (const auto& [pair, pair_feeds] : pairs) {
    history.pairs.push_back(pair);
    history.pair_feeds.insert(history.pair_feeds.end(), pair_feeds.begin(), pair_feeds.end());
  }
}

// One pass over the known pairs and a bin's tallies, which makes the next history.
struct CoverageUpdate {
  void visit(Pair key) {
    const bool is_known = !known.empty() && known.front().pair == key;
    KnownPair pair = is_known ? take(known, key).front() : KnownPair{key, bin};
    const auto old_feeds =
        std::exchange(pair_feeds, pair_feeds.subspan(pair.feed_count)).first(pair.feed_count);
    join(old_feeds, take(tallies, key), qualities, contributions);
    note_late(pair, take(late, key), bin, width);
    if (!contributions.empty()) matrices.add(key, measure_pair(pair, contributions, bin));

    const bool fits = is_known || next_pairs.size() + known.size() < pair_limit;
    const bool kept = fits && !contributions.empty() && bin - pair.last_active <= retention / width;
    changed |= kept != is_known || (kept && contributions.size() != old_feeds.size());
    if (!kept) return;
    next_pairs.push_back(pair);
    for (const Contribution& part : contributions) next_feeds.push_back(part.pair_feed);
  }

  void run() {
    next_pairs.reserve(known.size());
    next_feeds.reserve(pair_feeds.size());
    while (!known.empty() || !tallies.empty()) {
      const bool known_first =
          tallies.empty() || (!known.empty() && known.front().pair < tallies.front().pair);
      visit(known_first ? known.front().pair : tallies.front().pair);
    }
  }

  BinIndex bin;
  Duration width;
  std::size_t pair_limit;
  const Qualities& qualities;
  std::span<const KnownPair> known;
  std::span<const PairFeed> pair_feeds;
  std::span<const FeedTally> tallies;
  std::span<const LateTally> late;

  Matrices matrices{width};
  std::vector<KnownPair> next_pairs;
  std::vector<PairFeed> next_feeds;
  std::vector<Contribution> contributions;
  bool changed = false;
};

}  // namespace

// Across bins a node is its name. The pairs of a node that has left the mapping are forgotten, not made zero.
void Coverage::renumber_to(const NodeNames& nodes) {
  const NodeNames old_nodes = std::exchange(history_.nodes, nodes);
  if (!old_nodes || old_nodes == nodes) return;
  if (std::ranges::mismatch(*old_nodes, *nodes).in1 == old_nodes->end()) return;
  NodeTable table;
  for (const std::string& name : *nodes) table.intern(name);
  std::vector<PairWithFeeds> kept;
  auto pair_feed = history_.pair_feeds.begin();
  for (KnownPair pair : history_.pairs) {
    const auto first = std::exchange(pair_feed, pair_feed + pair.feed_count);
    const auto origin = table.find(name_of(old_nodes, pair.pair.origin));
    const auto destination = table.find(name_of(old_nodes, pair.pair.destination));
    if (!origin || !destination) continue;
    pair.pair = {*origin, *destination};
    kept.emplace_back(pair, std::vector(first, pair_feed));
  }
  lay_out(std::move(kept), history_);
  ++revision_;
}

KnownFeed& Coverage::feed_at(const wire::FeedKey& key, BinIndex bin) {
  const auto [feed, is_new] = history_.feeds.try_emplace(key, KnownFeed{history_.next_feed_id, 0, bin});
  if (is_new) ++history_.next_feed_id;
  return feed->second;
}

ClosedBin Coverage::resolve(PartialBin bin) {
  renumber_to(bin.nodes);
  std::erase_if(history_.feeds, [&](const auto& feed) {
    return bin.index - feed.second.last_heard > retention / grid_.width;
  });
  Qualities qualities;
  for (const auto& [key, feed] : history_.feeds) qualities[feed.id] = {};
  std::vector<FeedTally> tallies;
  for (const FeedBin& feed : bin.feeds) {
    KnownFeed& known = feed_at(feed.feed, bin.index);
    FeedQuality& quality = qualities[known.id];
    quality = quality_of(feed, !feed.unrated || known.bins_heard >= bins_to_announce_rate);
    quality.rescaled = feed.rescaled && known.bins_heard > 0;
    append(tallies, feed, known.id);
    if (feed.heard > 0) known.last_heard = bin.index;
    if (!feed.tallies.empty() && known.bins_heard < bins_to_announce_rate) {
      ++known.bins_heard;
      ++revision_;
    }
  }
  sort(tallies);
  std::ranges::sort(bin.late, {}, &LateTally::pair);

  CoverageUpdate update{bin.index,      grid_.width,         pair_limit_, qualities,
                        history_.pairs, history_.pair_feeds, tallies,     bin.late};
  update.run();
  history_.pairs = std::move(update.next_pairs);
  history_.pair_feeds = std::move(update.next_feeds);
  if (++bins_ % bins_per_revision == 0 || update.changed) ++revision_;

  ClosedBin closed{bin.index,
                   bin.nodes,
                   {},
                   deliveries_of(bin.feeds),
                   std::move(bin.talkers),
                   bin.protection,
                   std::move(bin.addresses)};
  update.matrices.move_to(closed);
  return closed;
}

void Coverage::learn_pairs_ahead(const std::deque<PartialBin>& bins) {
  std::unordered_set<Pair, PairHash> seen;
  std::vector<PairWithFeeds> pairs;
  for (const PartialBin& bin : bins) {
    history_.nodes = bin.nodes;
    std::vector<FeedTally> fresh;
    for (const FeedBin& feed : bin.feeds) {
      KnownFeed& known = feed_at(feed.feed, bin.index);
      known.bins_heard = bins_to_announce_rate;
      append(fresh, feed, known.id);
    }
    std::erase_if(fresh, [&](const FeedTally& tally) { return seen.contains(tally.pair); });
    sort(fresh);
    for (const auto& [key, feed, volume] : fresh) {
      if (seen.insert(key).second) {
        pairs.push_back({{.pair = key,
                          .last_active = bin.index,
                          .byte_quantum = quantum_of(volume.byte_squares, volume.bytes),
                          .packet_quantum = quantum_of(volume.packet_squares, volume.packets)},
                         {}});
      }
      auto& [pair, pair_feeds] = pairs.back();
      if (pair_feeds.empty() || pair_feeds.back().feed != feed) pair_feeds.push_back({feed});
      pair_feeds.back().bytes += static_cast<float>(volume.bytes);
      pair.feed_count = pair_feeds.size();
    }
  }
  lay_out(std::move(pairs), history_);
}

std::vector<std::string> Coverage::nodes_fed_by(wire::Address exporter) const {
  if (!history_.nodes) return {};
  std::unordered_set<std::uint32_t> its_feeds;
  for (const auto& [key, feed] : history_.feeds) {
    if (key.exporter == exporter) its_feeds.insert(feed.id);
  }
  // For each node, sent and received: the exporter's bytes, less half of the others'.
  std::vector<std::array<double, 2>> balances(history_.nodes->size());
  auto pair_feed = history_.pair_feeds.begin();
  for (const KnownPair& pair : history_.pairs) {
    for (const auto last = pair_feed + pair.feed_count; pair_feed != last; ++pair_feed) {
      const double bytes = its_feeds.contains(pair_feed->feed) ? pair_feed->bytes : -pair_feed->bytes / 2;
      balances[index_of(pair.pair.origin)][0] += bytes;
      balances[index_of(pair.pair.destination)][1] += bytes;
    }
  }
  std::vector<std::string> names;
  for (std::size_t node = 0; node < balances.size(); ++node) {
    if (std::ranges::max(balances[node]) > 0) names.push_back((*history_.nodes)[node]);
  }
  return names;
}

ClosedBin totals_so_far(PartialBin bin, Duration width) {
  std::vector<FeedTally> tallies;
  for (const FeedBin& feed : bin.feeds) append(tallies, feed, 0);
  sort(tallies);
  Matrices matrices(width);
  for (std::span<const FeedTally> rest = tallies; !rest.empty();) {
    const Pair pair = rest.front().pair;
    Volume volume;
    for (const FeedTally& tally : take(rest, pair)) volume += tally.volume;
    matrices.add(pair, {volume, true, quantum_of(volume.byte_squares, volume.bytes),
                        quantum_of(volume.packet_squares, volume.packets)});
  }
  ClosedBin closed{.index = bin.index,
                   .nodes = bin.nodes,
                   .talkers = std::move(bin.talkers),
                   .protection = bin.protection,
                   .addresses = std::move(bin.addresses)};
  matrices.move_to(closed);
  return closed;
}

}  // namespace lacuna::flows
