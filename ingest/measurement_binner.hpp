// Bins measurements that arrive as the bodies of HTTP requests, live or long after the fact.
//
// A bin closes once a measurement is `lateness` past its end. Beyond that:
// - Live, from the first measurement for a bin that the clock has not yet closed: the clock closes every bin
//   `lateness` after its end, the silent ones empty.
// - Otherwise, as in a backfill: `lateness` of silence closes the bins that hold data and no others.
// A clock that jumps ends the live state until it agrees with a measurement again.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "core/bin.hpp"
#include "core/time.hpp"

namespace lacuna::ingest {

struct Receipt {
  std::size_t accepted = 0;
  std::size_t late = 0;   // for bins that had closed
  std::size_t stray = 0;  // ahead of the clock, or far from all other measurements

  bool operator==(const Receipt&) const = default;
};

struct BinnerLimits {
  std::size_t open_values = 5'000'000;
  std::size_t nodes = 100'000;  // in one body
};

class MeasurementBinner {
 public:
  MeasurementBinner(BinGrid grid, Duration lateness, BinnerLimits limits = {});
  ~MeasurementBinner();

  // Takes a whole body, in any form of trace, or, throwing InputError, none of it. A value replaces an
  // earlier one for the same pair and time; those at different times in one bin are averaged.
  Receipt add(std::string_view body, Timestamp now);

  // The bins that later measurements or the passing of time have closed, in ascending order. Call it often:
  // a step in `now` of more than ten minutes and ten bins is taken for a jump of the clock.
  std::vector<ClosedBin> advance(Timestamp now);

  // Closes every bin that holds a measurement.
  std::vector<ClosedBin> flush();

  // The bins that hold a measurement, as they would close now.
  std::vector<ClosedBin> open_bins() const;

  // Treats this bin and all before it as closed, as after a restart.
  void resume_after(BinIndex last_closed);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::ingest
