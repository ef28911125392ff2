#include "ingest/flows/feeders.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ingest/flows/pair_verdict.hpp"

namespace lacuna::flows {
namespace {

using namespace std::chrono_literals;

// A pair that stays idle, or a feed that stays silent, is forgotten after this long.
constexpr Duration memory = 7 * 24h;
// An exporter that samples but has not said so yet looks like one that does not. It is given this many bins.
constexpr std::uint32_t bins_to_announce_rate = 8;
constexpr Duration longest_active_timeout = 1h;
constexpr std::uint64_t bins_per_revision = 60;

using Standings = std::unordered_map<std::uint32_t, Standing>;

struct Arrival {
  Pair pair;
  std::uint32_t feed = 0;
  Volume volume;
};

void append(std::vector<Arrival>& arrivals, const FeedBin& feed, std::uint32_t id) {
  for (const auto& [pair, volume] : feed.tallies) arrivals.push_back({pair, id, volume});
}

void sort(std::vector<Arrival>& arrivals) {
  std::ranges::sort(arrivals, {},
                    [](const Arrival& arrival) { return std::pair(arrival.pair.key(), arrival.feed); });
}

// Takes from the front of a list that is ordered by pair.
template <class Item>
std::span<const Item> take(std::span<const Item>& items, Pair pair) {
  while (!items.empty() && items.front().pair < pair) items = items.subspan(1);
  std::size_t count = 0;
  while (count < items.size() && items[count].pair == pair) ++count;
  return std::exchange(items, items.subspan(count)).first(count);
}

// Feeders that have been forgotten are left out.
void join(std::span<const Feeder> feeders, std::span<const Arrival> arrivals, const Standings& standings,
          std::vector<Contribution>& contributions) {
  contributions.clear();
  while (!feeders.empty() || !arrivals.empty()) {
    const bool known =
        !feeders.empty() && (arrivals.empty() || feeders.front().feed <= arrivals.front().feed);
    Contribution part{known ? feeders.front() : Feeder{arrivals.front().feed}};
    if (known) feeders = feeders.subspan(1);
    for (; !arrivals.empty() && arrivals.front().feed == part.feeder.feed; arrivals = arrivals.subspan(1)) {
      part.volume += arrivals.front().volume;
    }
    const auto standing = standings.find(part.feeder.feed);
    if (standing == standings.end()) continue;
    part.standing = standing->second;
    contributions.push_back(part);
  }
}

// Traffic that came late will do so again, within about the same delay.
void note_late(KnownPair& pair, std::span<const LateTally> late, BinIndex bin, Duration width) {
  for (const LateTally& tally : late) {
    if (tally.bytes <= real_share * pair.usual_bytes) continue;
    const Duration delay = std::min(tally.delay, longest_active_timeout);
    pair.late_until = std::max(pair.late_until, bin + (delay * 5 / 4 / width + 2));
  }
}

class Matrices {
 public:
  explicit Matrices(Duration width) : seconds_(to_seconds(width)) {}

  void add(Pair pair, const Verdict& verdict) {
    const auto& [volume, lower_bound, byte_quantum, packet_quantum, rescaled] = verdict;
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
std::vector<ExporterDelivery> hearings_of(const std::vector<FeedBin>& feeds) {
  std::map<std::string_view, float> shares;
  for (const FeedBin& feed : feeds) {
    float& share = shares[feed.exporter];
    share = std::max(share, feed.heard * feed.arrived);
  }
  std::vector<ExporterDelivery> hearings;
  hearings.reserve(shares.size());
  for (const auto& [exporter, share] : shares) hearings.push_back({std::string(exporter), share});
  return hearings;
}

using PairWithFeeders = std::pair<KnownPair, std::vector<Feeder>>;

void lay_out(std::vector<PairWithFeeders> pairs, FeederHistory& history) {
  std::ranges::sort(pairs, {}, [](const PairWithFeeders& entry) { return entry.first.pair; });
  history.pairs.clear();
  history.feeders.clear();
  for (const auto& [pair, feeders] : pairs) {
    history.pairs.push_back(pair);
    history.feeders.insert(history.feeders.end(), feeders.begin(), feeders.end());
  }
}

// One pass over the known pairs and a bin's arrivals, which makes the next history.
struct Pass {
  void visit(Pair key) {
    const bool is_known = !known.empty() && known.front().pair == key;
    KnownPair pair = is_known ? take(known, key).front() : KnownPair{key, bin};
    const auto old_feeders =
        std::exchange(feeders, feeders.subspan(pair.feeder_count)).first(pair.feeder_count);
    join(old_feeders, take(arrivals, key), standings, contributions);
    note_late(pair, take(late, key), bin, width);
    if (!contributions.empty()) matrices.add(key, judge_pair(pair, contributions, bin));

    const bool fits = is_known || next_pairs.size() + known.size() < pair_limit;
    const bool kept = fits && !contributions.empty() && bin - pair.last_active <= memory / width;
    changed |= kept != is_known || (kept && contributions.size() != old_feeders.size());
    if (!kept) return;
    next_pairs.push_back(pair);
    for (const Contribution& part : contributions) next_feeders.push_back(part.feeder);
  }

  void run() {
    next_pairs.reserve(known.size());
    next_feeders.reserve(feeders.size());
    while (!known.empty() || !arrivals.empty()) {
      const bool known_first =
          arrivals.empty() || (!known.empty() && known.front().pair < arrivals.front().pair);
      visit(known_first ? known.front().pair : arrivals.front().pair);
    }
  }

  BinIndex bin;
  Duration width;
  std::size_t pair_limit;
  const Standings& standings;
  std::span<const KnownPair> known;
  std::span<const Feeder> feeders;
  std::span<const Arrival> arrivals;
  std::span<const LateTally> late;

  Matrices matrices{width};
  std::vector<KnownPair> next_pairs;
  std::vector<Feeder> next_feeders;
  std::vector<Contribution> contributions;
  bool changed = false;
};

}  // namespace

// Across bins a node is its name. The pairs of a node that has left the mapping are forgotten, not made zero.
void Feeders::adopt(const NodeNames& nodes) {
  const NodeNames old_nodes = std::exchange(history_.nodes, nodes);
  if (!old_nodes || old_nodes == nodes) return;
  if (std::ranges::mismatch(*old_nodes, *nodes).in1 == old_nodes->end()) return;
  NodeTable table;
  for (const std::string& name : *nodes) table.intern(name);
  std::vector<PairWithFeeders> kept;
  auto feeder = history_.feeders.begin();
  for (KnownPair pair : history_.pairs) {
    const auto first = std::exchange(feeder, feeder + pair.feeder_count);
    const auto origin = table.find(name_of(old_nodes, pair.pair.origin));
    const auto destination = table.find(name_of(old_nodes, pair.pair.destination));
    if (!origin || !destination) continue;
    pair.pair = {*origin, *destination};
    kept.emplace_back(pair, std::vector(first, feeder));
  }
  lay_out(std::move(kept), history_);
  ++revision_;
}

KnownFeed& Feeders::feed_at(const wire::FeedKey& key, BinIndex bin) {
  const auto [feed, is_new] = history_.feeds.try_emplace(key, KnownFeed{history_.next_feed_id, 0, bin});
  if (is_new) ++history_.next_feed_id;
  return feed->second;
}

ClosedBin Feeders::resolve(PartialBin bin) {
  adopt(bin.nodes);
  std::erase_if(history_.feeds,
                [&](const auto& feed) { return bin.index - feed.second.last_heard > memory / grid_.width; });
  Standings standings;
  for (const auto& [key, feed] : history_.feeds) standings[feed.id] = {};
  std::vector<Arrival> arrivals;
  for (const FeedBin& feed : bin.feeds) {
    KnownFeed& known = feed_at(feed.feed, bin.index);
    Standing& standing = standings[known.id];
    standing = standing_of(feed, !feed.unrated || known.bins_heard >= bins_to_announce_rate);
    standing.rescaled = feed.rescaled && known.bins_heard > 0;
    append(arrivals, feed, known.id);
    if (feed.heard > 0) known.last_heard = bin.index;
    if (!feed.tallies.empty() && known.bins_heard < bins_to_announce_rate) {
      ++known.bins_heard;
      ++revision_;
    }
  }
  sort(arrivals);
  std::ranges::sort(bin.late, {}, &LateTally::pair);

  Pass pass{bin.index,      grid_.width,      pair_limit_, standings,
            history_.pairs, history_.feeders, arrivals,    bin.late};
  pass.run();
  history_.pairs = std::move(pass.next_pairs);
  history_.feeders = std::move(pass.next_feeders);
  if (++bins_ % bins_per_revision == 0 || pass.changed) ++revision_;

  ClosedBin closed{bin.index, bin.nodes, {}, hearings_of(bin.feeds), std::move(bin.talkers)};
  pass.matrices.move_to(closed);
  return closed;
}

void Feeders::foresee(const std::deque<PartialBin>& bins) {
  std::unordered_set<Pair, PairHash> seen;
  std::vector<PairWithFeeders> pairs;
  for (const PartialBin& bin : bins) {
    history_.nodes = bin.nodes;
    std::vector<Arrival> fresh;
    for (const FeedBin& feed : bin.feeds) {
      KnownFeed& known = feed_at(feed.feed, bin.index);
      known.bins_heard = bins_to_announce_rate;
      append(fresh, feed, known.id);
    }
    std::erase_if(fresh, [&](const Arrival& arrival) { return seen.contains(arrival.pair); });
    sort(fresh);
    for (const auto& [key, feed, volume] : fresh) {
      if (seen.insert(key).second) {
        pairs.push_back({{.pair = key,
                          .last_active = bin.index,
                          .byte_quantum = quantum_of(volume.byte_squares, volume.bytes),
                          .packet_quantum = quantum_of(volume.packet_squares, volume.packets)},
                         {}});
      }
      auto& [pair, feeders] = pairs.back();
      if (feeders.empty() || feeders.back().feed != feed) feeders.push_back({feed});
      feeders.back().bytes += static_cast<float>(volume.bytes);
      pair.feeder_count = feeders.size();
    }
  }
  lay_out(std::move(pairs), history_);
}

std::vector<std::string> Feeders::nodes_fed_by(wire::Address exporter) const {
  if (!history_.nodes) return {};
  std::unordered_set<std::uint32_t> its_feeds;
  for (const auto& [key, feed] : history_.feeds) {
    if (key.exporter == exporter) its_feeds.insert(feed.id);
  }
  // For each node, sent and received: the exporter's bytes, less half of the others'.
  std::vector<std::array<double, 2>> balances(history_.nodes->size());
  auto feeder = history_.feeders.begin();
  for (const KnownPair& pair : history_.pairs) {
    for (const auto last = feeder + pair.feeder_count; feeder != last; ++feeder) {
      const double bytes = its_feeds.contains(feeder->feed) ? feeder->bytes : -feeder->bytes / 2;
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
  std::vector<Arrival> arrivals;
  for (const FeedBin& feed : bin.feeds) append(arrivals, feed, 0);
  sort(arrivals);
  Matrices matrices(width);
  for (std::span<const Arrival> rest = arrivals; !rest.empty();) {
    const Pair pair = rest.front().pair;
    Volume volume;
    for (const Arrival& arrival : take(rest, pair)) volume += arrival.volume;
    matrices.add(pair, {volume, true, quantum_of(volume.byte_squares, volume.bytes),
                        quantum_of(volume.packet_squares, volume.packets)});
  }
  ClosedBin closed{.index = bin.index, .nodes = bin.nodes, .talkers = std::move(bin.talkers)};
  matrices.move_to(closed);
  return closed;
}

}  // namespace lacuna::flows
