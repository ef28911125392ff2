#pragma once

#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "daemon/inputs/prometheus/range_query.hpp"
#include "daemon/inputs/service_input.hpp"

namespace lacuna::daemon {

// Polls each [[prometheus]] query on a thread of its own. A query asks for the bins from the first open one
// to the last whose lateness has passed, so a backfill, catching up and live polling are all one loop.
//
// No bin closes until every query has fetched it, except that a query which keeps failing is not waited for.
// It then misses the bins that other inputs close, and fetches the rest when it works again.
class PrometheusInput final : public ServiceInput {
 public:
  PrometheusInput(const Options& options, Inputs& inputs);

  ingest::Watermark watermark(Timestamp now) override;
  std::vector<ClosedBin> close_through(BinIndex last) override;
  bool is_history(BinIndex bin) const override { return bin <= last_of_history_; }

  void start() override;
  void stop() override;
  void check() const override;
  void expose(Exposition& metrics) const override;

 private:
  // What one query has fetched, and how it fares.
  struct Poll final : ingest::Input {
    Poll(const PrometheusOptions& options, std::size_t number, BinGrid grid, BinIndex first);

    ingest::Watermark watermark(Timestamp now) override;
    std::vector<ClosedBin> close_through(BinIndex last) override;

    RangeQuery query;  // belongs to the thread
    Exposition::Labels labels;
    Duration patience;
    BinIndex next;  // to be fetched
    std::deque<ClosedBin> held;
    std::optional<Timestamp> awaited_until;  // set while its requests fail
    int failures = 0;                        // in a row
    bool has_begun = false;                  // to give values
    bool is_up = true;
    bool is_faulty = false;
    std::size_t values = 0;
  };

  BinIndex last_due() const;
  Duration poll_once(Poll& poll, const std::stop_token& stop);
  void take(Poll& poll, SeriesBins fetched, BinIndex due);
  Duration note_failure(Poll& poll, const QueryError& error);

  Inputs& inputs_;
  ingest::Timing timing_;
  std::int64_t window_bins_;
  std::optional<BinIndex> last_of_history_;

  mutable std::mutex mutex_;
  std::deque<Poll> polls_;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace lacuna::daemon
