// What every input has in common: it sorts its data into bins, says how far that data has got, and hands over
// the bins that the bin clock closes. Flows, posted measurements, files and a cluster's stream are all
// inputs.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <variant>
#include <vector>

#include "core/bin.hpp"
#include "core/time.hpp"

namespace lacuna::ingest {

struct Timing {
  BinGrid grid;
  Duration lateness = std::chrono::minutes(2);  // how long after its end a bin waits for late data
};

// The input has no reason to close a bin, and keeps none open.
struct Idle {};

// Data arrives as it happens. Each bin closes `lateness` after its end, even if it is empty.
struct Live {
  Timestamp now;
  BinIndex first;  // before this one, only the bins that hold data close
};

// Old data arrives, oldest first. A bin closes once the newest data is `lateness` past its end, or once the
// sender has been silent for that long. Only the bins that hold data close, so the sender may pause.
struct Backfill {
  Timestamp now;
  Timestamp newest;
  Duration silence;
};

// The input fetches its own data, and has all of it up to this bin. That bin closes at once, and no later bin
// closes, whatever the other inputs say.
struct Complete {
  BinIndex last;
};

// How far an input's data has got. Its `now` is the time that it was given, corrected for any jump of the
// wall clock.
using Watermark = std::variant<Idle, Live, Backfill, Complete>;

class Input {
 public:
  virtual ~Input() = default;

  virtual Watermark watermark(Timestamp now) = 0;

  // The newest open bin before `limit` that holds data. An input that is only ever Idle or Complete need not
  // say.
  virtual std::optional<BinIndex> last_held_before(BinIndex /*limit*/) { return std::nullopt; }

  // Closes this bin and all before it, and returns those that it has something to say about, in ascending
  // order. Data that comes for them afterwards is late. The same bin may be named more than once.
  virtual std::vector<ClosedBin> close_through(BinIndex last) = 0;

  // The open bins that hold data, so that a flood can be seen early. A total that is still growing is spread
  // over the bin's whole width, and marked as a lower bound.
  virtual std::vector<ClosedBin> open_bins() { return {}; }
};

// What became of the values or flows that were posted to an input.
struct Receipt {
  std::size_t accepted = 0;
  std::size_t late = 0;   // for bins that had closed
  std::size_t stray = 0;  // ahead of the clock, or far from all other measurements

  Receipt& operator+=(const Receipt& more) {
    return *this = {accepted + more.accepted, late + more.late, stray + more.stray};
  }
  bool operator==(const Receipt&) const = default;
};

}  // namespace lacuna::ingest
