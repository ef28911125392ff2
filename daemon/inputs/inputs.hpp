#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "daemon/bin_consumer.hpp"
#include "daemon/inputs/journal.hpp"
#include "daemon/inputs/resumed_input.hpp"
#include "daemon/inputs/service_input.hpp"
#include "daemon/wall_clock.hpp"
#include "ingest/bin_clock.hpp"

namespace lacuna::daemon {

class FlowInput;
class PostInput;

// All of the daemon's inputs, and the bin clock that closes their bins. Any thread may call it.
class Inputs {
 public:
  // Binds the inputs' sockets, or throws Error. The consumer must outlive it.
  Inputs(const Options& options, BinConsumer& consumer, std::function<Timestamp()> now = wall_clock);
  ~Inputs();
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;

  // Goes on after the consumer's last bin, with the bins that were open then. Start the consumer first.
  void start();
  // Stops the inputs, and saves. The open bins go on after a restart or, if the disk cannot keep them, close
  // now.
  void stop();

  // Runs `add` while no bin can close, and then hands the bins that are due to the consumer, together with
  // whatever `add` put into the batch. Returns false if the disk refused it.
  bool deliver(const std::function<void(BinBatch&)>& add);
  void close_due_bins() {
    deliver([](BinBatch&) {});
  }

  // Receiving waits while the totals are copied, so ask about once a second at most.
  std::vector<ClosedBin> open_bins();

  // Each of these calls every input's member of the same name.
  void add_routes(Routes& routes);
  void reconfigure(const Options& options);
  void save();
  void check() const;
  void expose(Exposition& metrics) const;

  Timestamp now() const { return now_(); }
  BinConsumer& consumer() const { return consumer_; }
  FlowInput& flows() const { return flows_; }
  Journal& journal() { return journal_; }  // only within deliver()

 private:
  template <class Kind>
  Kind& add(const Options& options);
  bool hand_on(BinBatch batch);

  BinConsumer& consumer_;
  std::function<Timestamp()> now_;
  std::mutex closing_mutex_;  // held from closing a bin to handing it on, which keeps the bins in order
  ingest::Timing timing_;
  ingest::BinClock clock_;
  Journal journal_;
  std::vector<std::unique_ptr<ServiceInput>> inputs_;
  FlowInput& flows_;
  ResumedInput resumed_flows_;
  PostInput& posts_;
};

}  // namespace lacuna::daemon
