// Works out one pair's volume in one bin, and whether it is whole, from the feeds that usually carry the
// pair.
#pragma once

#include <cstdint>
#include <vector>

#include "ingest/flows/coverage.hpp"
#include "ingest/flows/partial_bin.hpp"

namespace lacuna::flows {

// Below this share, a part of a pair's traffic can go unseen without making the pair incomplete.
inline constexpr double significant_share = 0.05;

// How far a feed's counts for one bin can be relied on.
struct FeedQuality {
  bool silent = true;
  float unseen = 1;      // the share of its traffic that is neither there nor corrected for
  float small_loss = 0;  // the share that was lost, if it is small enough to overlook or correct
  float correction = 1;
  bool rescaled = false;
};

// `scale_is_known`: its flows are scaled, or it has had time to announce a sampling rate.
FeedQuality quality_of(const FeedBin& feed, bool scale_is_known);

// One feed's part in a pair: what it usually carries, what it did, or both.
struct Contribution {
  PairFeed pair_feed;
  FeedQuality quality;
  Volume volume;
};

struct PairVolume {
  Volume volume;
  bool lower_bound = false;
  double byte_quantum = 0;
  double packet_quantum = 0;
  bool rescaled = false;
};

// Also learns: it updates the pair and its feeds, and removes the feeds that no longer matter.
PairVolume measure_pair(KnownPair& pair, std::vector<Contribution>& contributions, BinIndex bin);

// What one sampled packet adds to a total.
float quantum_of(float squares, double total);

}  // namespace lacuna::flows
