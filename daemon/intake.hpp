#pragma once

#include <mutex>
#include <string_view>
#include <vector>

#include "daemon/exposition.hpp"
#include "ingest/measurement_binner.hpp"

namespace lacuna::daemon {

// Everything that arrives, on whatever thread, on its way to closed bins.
class Intake {
 public:
  Intake(BinGrid grid, Duration lateness) : measurements_(grid, lateness) {}

  // Takes the whole body of a POST or, throwing InputError, none of it.
  ingest::Receipt post(std::string_view body, Timestamp now);

  std::vector<ClosedBin> advance(Timestamp now);

  // The open bins whose values are whole although their time is not up.
  std::vector<ClosedBin> finish();

  void expose(Exposition& metrics) const;

 private:
  std::mutex measurements_mutex_;
  ingest::MeasurementBinner measurements_;

  mutable std::mutex totals_mutex_;  // apart, so that a scrape does not wait for a body to be parsed
  ingest::Receipt totals_;
};

}  // namespace lacuna::daemon
