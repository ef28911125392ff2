// Tells a missing pair from one that is zero, by learning which feeds carry each pair. If all of a pair's
// feeds were heard well, the pair is measured, and is zero if they reported nothing; small losses are
// corrected for. If feeds that carry a significant share of it were silent, lossy or late, what did arrive is
// a lower bound, and the pair is missing if nothing did.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/bin.hpp"
#include "ingest/flows/options.hpp"
#include "ingest/flows/partial_bin.hpp"

namespace lacuna::flows {

struct KnownFeed {
  std::uint32_t id = 0;
  std::uint32_t bins_heard = 0;
  BinIndex last_heard{};
};

// One feed that carries some of a pair's traffic.
struct PairFeed {
  std::uint32_t feed = 0;
  float bytes = 0;  // in a usual bin
};

struct KnownPair {
  Pair pair;
  BinIndex last_active{};
  BinIndex late_until{};  // until then, some of its traffic is expected to come too late
  float usual_bytes = 0;  // as of the last bin in which it was measured
  float byte_quantum = 0;
  float packet_quantum = 0;
  std::uint32_t feed_count = 0;
  std::uint8_t incomplete_bins = 0;  // each of these counts bins in a row
  std::uint8_t made_up_bins = 0;
  std::uint8_t short_bins = 0;
};

// All that has been learnt.
struct CoverageHistory {
  NodeNames nodes;
  std::map<wire::FeedKey, KnownFeed> feeds;
  std::uint32_t next_feed_id = 0;
  std::vector<KnownPair> pairs;      // ascending
  std::vector<PairFeed> pair_feeds;  // of each pair in turn, ascending by feed
};

class Coverage {
 public:
  Coverage(BinGrid grid, const Limits& limits) : grid_(grid), pair_limit_(limits.known_pairs) {}

  // Bins come in ascending order.
  ClosedBin resolve(PartialBin bin);

  // For a whole recording, before its first bin is resolved: a pair is zero, not missing, before it first
  // carries traffic. The bins must share their nodes.
  void learn_pairs_ahead(const std::deque<PartialBin>& bins);

  // The nodes for which this exporter reports a third or more of what they send, or of what they receive.
  std::vector<std::string> nodes_fed_by(wire::Address exporter) const;

  const CoverageHistory& history() const { return history_; }
  void restore(CoverageHistory history) { history_ = std::move(history); }
  // Changes when pairs or feeds come or go, and otherwise once in 60 bins.
  std::uint64_t revision() const { return revision_; }

 private:
  void renumber_to(const NodeNames& nodes);
  KnownFeed& feed_at(const wire::FeedKey& key, BinIndex bin);

  BinGrid grid_;
  std::size_t pair_limit_;
  CoverageHistory history_;
  std::uint64_t bins_ = 0;
  std::uint64_t revision_ = 0;
};

// An open bin's totals so far, as lower bounds on the rates over its whole width.
ClosedBin totals_so_far(PartialBin bin, Duration width);

}  // namespace lacuna::flows
