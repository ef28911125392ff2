// Tells missing from zero. It learns which feeds carry each pair, and reads each bin in that light:
// - All heard well: the pair is measured, and is zero if they reported nothing. Small losses are
//   corrected for.
// - A real share of it silent, badly heard or late: what did arrive is a lower bound. If nothing did, the
//   pair is missing.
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

struct Feeder {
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
  std::uint32_t feeder_count = 0;
  std::uint8_t incomplete_bins = 0;  // each of these counts bins in a row
  std::uint8_t made_up_bins = 0;
  std::uint8_t short_bins = 0;
};

// All that has been learnt.
struct FeederHistory {
  NodeNames nodes;
  std::map<wire::FeedKey, KnownFeed> feeds;
  std::uint32_t next_feed_id = 0;
  std::vector<KnownPair> pairs;  // ascending
  std::vector<Feeder> feeders;   // of each pair in turn, ascending by feed
};

class Feeders {
 public:
  Feeders(BinGrid grid, const Limits& limits) : grid_(grid), pair_limit_(limits.known_pairs) {}

  // Bins come in ascending order.
  ClosedBin resolve(PartialBin bin);

  // For a whole recording, before its first bin is resolved: a pair is zero, not missing, before it first
  // carries traffic. The bins must share their nodes.
  void foresee(const std::deque<PartialBin>& bins);

  // The nodes that owe this exporter a third or more of what they send, or of what they receive.
  std::vector<std::string> nodes_fed_by(wire::Address exporter) const;

  const FeederHistory& history() const { return history_; }
  void restore(FeederHistory history) { history_ = std::move(history); }
  // Changes when pairs or feeders come or go, and otherwise once in 60 bins.
  std::uint64_t revision() const { return revision_; }

 private:
  void adopt(const NodeNames& nodes);
  KnownFeed& feed_at(const wire::FeedKey& key, BinIndex bin);

  BinGrid grid_;
  std::size_t pair_limit_;
  FeederHistory history_;
  std::uint64_t bins_ = 0;
  std::uint64_t revision_ = 0;
};

// An open bin's totals so far, as lower bounds on the rates over its whole width.
ClosedBin totals_so_far(PartialBin bin, Duration width);

}  // namespace lacuna::flows
