// Bins measurements that arrive live, as the bodies of HTTP requests.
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
};

class MeasurementBinner {
 public:
  MeasurementBinner(BinGrid grid, Duration lateness);
  ~MeasurementBinner();

  // Takes a whole body of CSV or JSON Lines or, throwing InputError, none of it.
  Receipt add(std::string_view body, Timestamp now);

  // The bins that later measurements or the passing of time have closed, in ascending order.
  std::vector<ClosedBin> advance(Timestamp now);

  // Closes every bin that holds a measurement.
  std::vector<ClosedBin> flush();

  // Treats this bin and all before it as closed, as after a restart.
  void resume_after(BinIndex last_closed);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::ingest
