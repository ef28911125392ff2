#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/cluster/command_outbox.hpp"
#include "daemon/metrics/exposition.hpp"
#include "daemon/options.hpp"
#include "ingest/source.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// Bins that closed together, and whatever must be saved in the same transaction.
struct BinBatch {
  std::vector<ClosedBin> closed;
  std::vector<ClosedBin> revised;  // fuller versions of bins that closed earlier
  pipeline::Changes changes;
  bool is_history = false;  // the bins are from the past, so nobody is notified of their incidents

  bool empty() const {
    return closed.empty() && revised.empty() && changes.records.empty() && changes.parts.empty();
  }
};

// Where the daemon's closed bins go: to the analyser or, on an edge, to the cluster's stream. Any thread may
// call it, but only one at a time may call add() or last_bin().
class BinConsumer {
 public:
  using OpenPrimer = std::function<std::unique_ptr<ingest::BinSource>()>;

  virtual ~BinConsumer() = default;

  // `open_primer`, if set, gives a recording to learn from when there is no window yet.
  virtual void start(const OpenPrimer& open_primer) = 0;

  // Finishes what is queued, and saves. Throws Error if closed bins could not be saved.
  virtual void stop() = 0;

  // Saves the batch and passes its bins on. Returns whether the disk took it. A closed bin that is not the
  // newest is counted and dropped.
  virtual bool add(BinBatch batch) = 0;
  virtual std::optional<BinIndex> last_bin() const = 0;

  // Offers the bins that are still open. They are costly to copy, so the consumer asks only if it has time.
  virtual void scan_open_bins(const std::function<std::vector<ClosedBin>()>& /*open_bins*/,
                              Timestamp /*now*/) {}

  virtual void reconfigure(const Options& options) = 0;

  // Of an analyser in a cluster: its commands for the others, and carrying out one of theirs after the bins
  // that have been added. That throws Error if it has to be tried again.
  virtual CommandOutbox* outbox() { return nullptr; }
  virtual void obey(std::string_view /*command*/) {}

  // Called about once a second. Rethrows a failure of the consumer's own thread.
  virtual void check() {}

  // Whether the state has been restored, after waiting this long at most.
  virtual bool await_ready(Duration /*timeout*/) const { return true; }
  bool is_ready() const { return await_ready(Duration::zero()); }
  virtual bool is_stuck() const { return false; }
  // Whether so many bins are queued that inputs whose data can wait should let it.
  virtual bool is_backlogged() const { return false; }

  virtual pipeline::Store& store() = 0;
  virtual void expose(Exposition& metrics, Timestamp now) const = 0;
};

}  // namespace lacuna::daemon
