// Turns the stream of the edges' messages into closed bins. It reads no clock: what it does depends only on
// the messages, their order and the broker's time stamps, so every analyser of a stream closes the same bins.
//
// A bin closes once every awaited edge has published it or a later one. Failing that, it closes at the first
// message stamped `patience` after the bin was due, and the edges that it lacks are no longer awaited until
// they catch up. A part that comes after its bin closed revises that bin.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/cluster/edge_shares.hpp"
#include "pipeline/cluster/message.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::pipeline {

inline constexpr std::size_t most_edges = 1000;

struct MergerOptions {
  BinGrid grid;
  std::uint64_t mapping = 0;
  Duration patience{};
  Duration revisable{};  // how long after a bin a part may still revise it
  Duration memory{};     // how long an edge's share of a pair is remembered
  std::set<std::string> retired_edges;
};

struct EdgeState {
  std::optional<BinIndex> last_bin;  // the newest that it has published whole
  bool awaited = true;
  std::string refusal;  // why its last message was refused, if it was

  // A bin of which only the first parts have come.
  BinIndex partial_bin{};
  std::string partial;
};

struct MergerCounts {
  std::uint64_t taken = 0;
  std::uint64_t repeated = 0;
  std::uint64_t refused = 0;
  std::uint64_t too_late = 0;
};

// What one batch of messages led to. `changes` must be saved in one transaction with the bins.
struct Merged {
  Changes changes;
  std::vector<ClosedBin> closed;
  std::vector<ClosedBin> revised;
};

class Merger {
 public:
  // Goes on from what the store holds.
  Merger(MergerOptions options, Store& store);

  // Takes the message at this position of the stream, unless it is past the last one neither in position nor
  // in time. A broker that has lost its newest messages gives their positions to later ones.
  void take(std::uint64_t position, Timestamp stamp, std::string_view encoded);

  // Whether that message has been taken, and moving past one that is not an edge's.
  bool has_passed(std::uint64_t position, Timestamp stamp) const {
    return position <= progress_.position && stamp <= last_stamp_;
  }
  void pass(std::uint64_t position, Timestamp stamp) {
    progress_.position = position;
    last_stamp_ = stamp;
  }

  // All since the last call. It must be handed to the store before the next message is taken.
  Merged take_merged();

  // Names the stream that is being read. One that was made anew is read from its start.
  void follow(std::int64_t stream_created);

  void expect_mapping(std::uint64_t fingerprint) { options_.mapping = fingerprint; }

  std::uint64_t position() const { return progress_.position; }
  std::optional<Timestamp> last_stamp() const { return last_stamp_; }
  const std::map<std::string, EdgeState>& edges() const { return progress_.edges; }
  const MergerCounts& counts() const { return counts_; }

  struct SavedProgress {
    std::int64_t stream_created = 0;
    std::uint64_t position = 0;
    std::optional<Timestamp> first_stamp;
    std::optional<BinIndex> last_closed;
    std::map<BinIndex, Timestamp> deadlines;  // of the open bins
    std::map<std::string, EdgeState> edges;
  };

 private:
  void admit(const EdgeMessage& message, Timestamp stamp);
  void check(const EdgeMessage& message, Timestamp stamp) const;
  void take_bin(const EdgeMessage& message, Timestamp stamp, std::string packed);
  void close_due(Timestamp stamp);
  EdgeBins parts_of(BinIndex bin);

  MergerOptions options_;
  Store& store_;
  SavedProgress progress_;
  std::optional<Timestamp> last_stamp_;  // of the message at our position
  EdgeShares shares_;
  MergerCounts counts_;
  Merged merged_;
  std::set<BinIndex> to_revise_;
  std::string last_complaint_;  // about a message that names no edge
};

}  // namespace lacuna::pipeline
