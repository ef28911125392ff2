#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/exposition.hpp"
#include "daemon/options.hpp"
#include "ingest/flows/health.hpp"
#include "ingest/measurement_binner.hpp"

namespace lacuna::daemon {

inline constexpr std::size_t most_posted_flows = 2'000'000;  // in one body

// One named, versioned piece of what the intake has learnt.
struct SavedPart {
  std::string name;
  std::string bytes;
};

// Everything that arrives, on whatever thread, on its way to closed bins. Any thread may call any member.
class Intake {
 public:
  // Binds the flow sockets, or throws Error.
  explicit Intake(const Options& options);
  ~Intake();

  // Begins to receive. Restore and resume first.
  void start();

  // Takes the mapping, the exporters, sampling rates and the allow-list, and keeps all that it has learnt.
  // The sockets, the bin width and the lateness stay as they were.
  void reconfigure(const Options& options);

  // Takes the whole body of a POST, a trace or a flow log, or, throwing InputError, none of it.
  ingest::Receipt post(std::string_view body, Timestamp now);

  std::vector<ClosedBin> advance(Timestamp now);

  // Stops receiving, and closes every bin that holds anything. Flows that had yet to be reported in full give
  // lower bounds.
  std::vector<ClosedBin> finish();

  // The open bins that hold anything. From flows, a value is the total so far over the bin's whole width, and
  // a lower bound. Receiving waits while the totals are copied, so ask about once a second at most.
  std::vector<ClosedBin> open_bins();

  // Treats this bin and all before it as closed, as after a restart.
  void resume_after(BinIndex last_closed);

  // The parts that changed since they were last returned or restored: "templates", "mapping" and "feeders".
  std::vector<SavedPart> changed_parts();
  // Throws Error, and changes nothing, if the part is damaged or from a later release.
  void restore(const SavedPart& part);

  // As of the last advance. Never null.
  std::shared_ptr<const flows::Health> health() const;

  // The nodes that owe an exporter, given by name or address, a third or more of what they send or receive.
  // Empty if there is no such exporter.
  std::optional<std::vector<std::string>> nodes_fed_by(std::string_view exporter) const;

  void expose(Exposition& metrics) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::daemon
