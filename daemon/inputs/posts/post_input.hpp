#pragma once

#include <mutex>
#include <string_view>

#include "daemon/inputs/service_input.hpp"
#include "ingest/measurement_binner.hpp"

namespace lacuna::daemon {

// POST /api/v1/measurements. A body is a trace, which is binned here, or a flow log, which goes to the flow
// input. It is taken whole or not at all, and the bins that it closes are stored before it is acknowledged.
class PostInput final : public ServiceInput {
 public:
  PostInput(const Options& options, Inputs& inputs);

  ingest::Watermark watermark(Timestamp now) override { return binner_.watermark(now); }
  std::optional<BinIndex> last_held_before(BinIndex limit) override {
    return binner_.last_held_before(limit);
  }
  std::vector<ClosedBin> close_through(BinIndex last) override { return binner_.close_through(last); }
  std::vector<ClosedBin> open_bins() override { return binner_.open_bins(); }

  void add_routes(Routes& routes) override;
  void expose(Exposition& metrics) const override;

 private:
  ingest::Receipt post(std::string_view body, Measure measure);

  Inputs& inputs_;
  Role role_;
  ingest::MeasurementBinner binner_;
  mutable std::mutex totals_mutex_;
  ingest::Receipt totals_;  // of traces
};

}  // namespace lacuna::daemon
