#pragma once

#include <mutex>
#include <span>
#include <string_view>

#include "daemon/inputs/service_input.hpp"
#include "ingest/measurement_binner.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::daemon {

// POST /api/v1/measurements. A body is a trace, which is binned here, or a flow log, which goes to the flow
// input. It is taken whole or not at all, and is on the disk before it is acknowledged: in the bins that it
// closes, and in the journal if it leaves any open.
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

  bool takes_posts() const { return role_ != Role::analyser; }

  // Each takes a body from the journal as if it had just been posted, so the time that the daemon was down
  // does not count as the sender's silence.
  void resume_trace(std::string_view body, Measure measure);
  void resume_flow_log(std::string_view body, std::optional<BinIndex> last_closed);

 private:
  ingest::Receipt post(std::string_view body, Measure measure);
  BinIndex last_bin_of(std::span<const wire::LoggedFlow> flows) const;

  Inputs& inputs_;
  Role role_;
  ingest::Timing timing_;
  TimeZone zone_;
  ingest::MeasurementBinner binner_;
  mutable std::mutex totals_mutex_;
  ingest::Receipt totals_;  // of traces
};

}  // namespace lacuna::daemon
