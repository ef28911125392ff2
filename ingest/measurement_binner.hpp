// The input for measurements that arrive as the bodies of HTTP requests. It is a backfill until a measurement
// comes for a bin that the wall clock has not yet passed, and live from then on. If the wall clock jumps, it
// is a backfill again until the clock agrees with a measurement.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "ingest/input.hpp"

namespace lacuna::ingest {

struct BinnerLimits {
  std::size_t open_values = 5'000'000;
  std::size_t nodes = 100'000;  // in one body
};

class MeasurementBinner final : public Input {
 public:
  explicit MeasurementBinner(const Timing& timing, BinnerLimits limits = {});
  ~MeasurementBinner() override;

  // Takes a whole body, in any form of trace, or, throwing InputError, none of it. A value replaces an
  // earlier one for the same pair and time; those at different times in one bin are averaged. Rows that name
  // no measure are in `measure`, and times that name no zone are in `zone`.
  Receipt add(std::string_view body, Timestamp now, Measure measure = Measure::value,
              const TimeZone& zone = {});

  // Call it often: a step in `now` of more than ten minutes and ten bins is taken for a jump of the clock.
  Watermark watermark(Timestamp now) override;
  std::optional<BinIndex> last_held_before(BinIndex limit) override;
  std::vector<ClosedBin> close_through(BinIndex last) override;
  std::vector<ClosedBin> open_bins() override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::ingest
