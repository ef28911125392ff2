#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/exposition.hpp"
#include "daemon/options.hpp"
#include "ingest/source.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// Where the daemon's closed bins go: to the analysis or, on an edge, to the stream. Any thread may call it.
class Sink {
 public:
  using OpenPrimer = std::function<std::unique_ptr<ingest::BinSource>()>;

  virtual ~Sink() = default;

  // `open_primer`, if set, gives a recording to learn from when there is no window yet.
  virtual void start(const OpenPrimer& open_primer) = 0;

  // Finishes what is queued, and saves. Throws Error if closed bins could not be saved.
  virtual void stop() = 0;

  // Stores the bins that `close` returns, and passes them on. Callers take turns from `close` on, which keeps
  // their bins in order.
  virtual void add(const std::function<std::vector<ClosedBin>()>& close) = 0;

  // The totals so far of the bins that are still open.
  virtual void scan_open_bins(const std::function<std::vector<ClosedBin>()>& /*open_bins*/,
                              Timestamp /*now*/) {}

  virtual void reconfigure(const Options& options) = 0;

  // About once a second. It retries a disk that refused, and rethrows a failure of another thread.
  virtual void tend() = 0;

  // Whether the state has been restored, after waiting this long at most.
  virtual bool await_ready(Duration /*patience*/) const { return true; }
  bool is_ready() const { return await_ready(Duration::zero()); }
  virtual bool is_stuck() const { return false; }
  virtual bool has_room_for_uploads() const { return true; }

  virtual std::optional<BinIndex> last_bin() const = 0;
  virtual pipeline::Store& store() = 0;
  virtual void expose(Exposition& metrics, Timestamp now) const = 0;
};

}  // namespace lacuna::daemon
