// What one bin says of one pair, given the feeds that usually carry it.
#pragma once

#include <cstdint>
#include <vector>

#include "ingest/flows/feeders.hpp"
#include "ingest/flows/partial_bin.hpp"

namespace lacuna::flows {

// Below this share, a part of a pair's traffic can go unseen without making the pair incomplete.
inline constexpr double real_share = 0.05;

// How a feed stands in one bin.
struct Standing {
  bool silent = true;
  float unseen = 1;      // the share of its traffic that is neither there nor corrected for
  float small_loss = 0;  // the share that was lost, if it is small enough to overlook or correct
  float correction = 1;
  bool rescaled = false;
};

// `scale_is_known`: its flows are scaled, or it has had time to announce a sampling rate.
Standing standing_of(const FeedBin& feed, bool scale_is_known);

// One feed's part in a pair: what it usually carries, what it did, or both.
struct Contribution {
  Feeder feeder;
  Standing standing;
  Volume volume;
};

struct Verdict {
  Volume volume;
  bool lower_bound = false;
  double byte_quantum = 0;
  double packet_quantum = 0;
  bool rescaled = false;
};

// Also learns: it updates the pair and its feeders, and removes the feeders that no longer matter.
Verdict judge_pair(KnownPair& pair, std::vector<Contribution>& contributions, BinIndex bin);

// What one sampled packet adds to a total.
float quantum_of(float squares, double total);

}  // namespace lacuna::flows
