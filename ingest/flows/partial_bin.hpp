// A bin as the collector counted it, feed by feed, before silence and loss are taken into account.
#pragma once

#include <string>
#include <vector>

#include "core/bin.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::flows {

// Totals over a bin, times the sampling rate.
struct Volume {
  double bytes = 0;
  double packets = 0;
  // Sums of squares over the sampled packets. Divided by the total, each gives what a typical sample adds.
  float byte_squares = 0;
  float packet_squares = 0;

  Volume& operator+=(const Volume& other) {
    bytes += other.bytes;
    packets += other.packets;
    byte_squares += other.byte_squares;
    packet_squares += other.packet_squares;
    return *this;
  }
  // The part of it that falls in a share of its time.
  Volume part(double share) const {
    return {bytes * share, packets * share, static_cast<float>(byte_squares * share),
            static_cast<float>(packet_squares * share)};
  }
};

struct PairTally {
  Pair pair;
  Volume volume;
};

// The share heard of a bin that is known to be incomplete, but not by how much.
inline constexpr float partly_heard = 0.5;

struct FeedBin {
  wire::FeedKey feed;
  std::string exporter;
  float heard = 0;        // the share of the bin for which it could be heard; 0 when it was silent
  float arrived = 1;      // the share of its records that arrived meanwhile, by their sequence numbers
  bool unrated = false;   // its flows were taken as unsampled, but it may yet announce a rate
  bool rescaled = false;  // as in Cell
  std::vector<PairTally> tallies;  // in no order; a pair may come more than once
};

// Traffic that came, since the bin before this one closed, for bins that had closed.
struct LateTally {
  Pair pair;
  double bytes = 0;
  Duration delay{0};  // the longest
};

struct PartialBin {
  BinIndex index{};
  NodeNames nodes;
  std::vector<FeedBin> feeds;
  std::vector<LateTally> late;
  std::vector<NodeTalkers> talkers;
  std::uint64_t protection = 0;  // these two as in ClosedBin
  std::vector<AddressLoad> addresses;
};

}  // namespace lacuna::flows
