// The one place that decides when a bin closes. It is handed the time, and reads no clock itself.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "ingest/input.hpp"

namespace lacuna::ingest {

// A bin closes in all inputs at once, and their parts of it are merged, with nodes matched by name. Where two
// inputs have a value for one pair in one measure, that of the later input stands. Bins are returned in
// ascending order.
class BinClock {
 public:
  // The inputs must outlive the clock.
  explicit BinClock(const Timing& timing, std::vector<Input*> inputs = {})
      : timing_(timing), inputs_(std::move(inputs)) {}

  void add(Input& input) { inputs_.push_back(&input); }

  // Closes the bins that the inputs' watermarks have passed.
  std::vector<ClosedBin> advance(Timestamp now) const;

  // Closes every bin that holds data, as at the end of a run.
  std::vector<ClosedBin> flush() const;

  // Closes this bin and all before it, whatever the time. After a restart, pass the last bin that was stored.
  std::vector<ClosedBin> close_through(std::optional<BinIndex> last) const;

  std::vector<ClosedBin> open_bins() const;

 private:
  std::optional<BinIndex> last_due(Input& input, const Watermark& watermark) const;

  Timing timing_;
  std::vector<Input*> inputs_;
};

}  // namespace lacuna::ingest
