#include "daemon/inputs/prometheus/prometheus_input.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "daemon/http/url.hpp"
#include "daemon/inputs/inputs.hpp"
#include "daemon/sleep.hpp"

namespace lacuna::daemon {
namespace {

// The start of the backfill's last bin. It is saved, so that a backfill that is interrupted stays quiet.
constexpr const char* backfill_record = "backfill";
// A query that has nothing to fetch looks again this often.
constexpr Duration idle_query_pause = std::chrono::milliseconds(100);

}  // namespace

PrometheusInput::Poll::Poll(const PrometheusOptions& options, std::size_t number, BinGrid grid,
                            BinIndex first)
    : query(fmt::format("query {} at {}", number, host_of(options.server.url).value_or("")), options, grid),
      labels{{"query", std::to_string(number)}, {"server", host_of(options.server.url).value_or("")}},
      patience(options.patience),
      next(first) {}

ingest::Watermark PrometheusInput::Poll::watermark(Timestamp now) {
  if (awaited_until && now >= *awaited_until) return ingest::Idle{};
  return ingest::Complete{next - 1};
}

std::vector<ClosedBin> PrometheusInput::Poll::close_through(BinIndex last) {
  next = std::max(next, last + 1);
  std::vector<ClosedBin> closed;
  for (; !held.empty() && held.front().index <= last; held.pop_front())
    closed.push_back(std::move(held.front()));
  return closed;
}

PrometheusInput::PrometheusInput(const Options& options, Inputs& inputs)
    : inputs_(inputs), timing_(options.timing()), window_bins_(options.model.window / timing_.grid.width) {
  if (options.prometheus.empty()) return;
  const BinIndex due = last_due();
  pipeline::Store& store = inputs.consumer().store();
  const bool is_first_start = !inputs.consumer().last_bin();
  // An edge cannot tell its analyser that bins are history, so it begins with the present.
  const bool backfills = is_first_start && options.cluster.role != Role::edge;
  if (backfills) {
    last_of_history_ = due;
    store.commit({.records = {{backfill_record, format_time(timing_.grid.start_of(due))}}});
  } else {
    store.recovering([&] {
      if (const auto time = parse_time(store.record(backfill_record).value_or("")))
        last_of_history_ = timing_.grid.bin_of(*time);
    });
  }
  const BinIndex first = is_first_start && !backfills ? due : due - window_bins_ + 1;
  for (const PrometheusOptions& query : options.prometheus)
    polls_.emplace_back(query, polls_.size() + 1, timing_.grid, first);
}

BinIndex PrometheusInput::last_due() const {
  return timing_.grid.bin_of(inputs_.now() - timing_.lateness) - 1;
}

ingest::Watermark PrometheusInput::watermark(Timestamp now) {
  const std::scoped_lock lock(mutex_);
  std::optional<BinIndex> last;
  for (Poll& poll : polls_) {
    const ingest::Watermark own = poll.watermark(now);
    if (const auto* complete = std::get_if<ingest::Complete>(&own))
      last = std::min(last.value_or(complete->last), complete->last);
  }
  if (!last) return ingest::Idle{};
  return ingest::Complete{*last};
}

std::vector<ClosedBin> PrometheusInput::close_through(BinIndex last) {
  const std::scoped_lock lock(mutex_);
  ingest::BinClock merger(timing_);
  for (Poll& poll : polls_) merger.add(poll);
  return merger.close_through(last);
}

void PrometheusInput::start() {
  for (Poll& poll : polls_) {
    threads_.emplace_back([this, &poll](const std::stop_token& stop) {
      try {
        while (!stop.stop_requested()) sleep_unless_stopped(poll_once(poll, stop), stop);
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        failure_ = std::current_exception();
      }
    });
  }
}

void PrometheusInput::stop() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
}

void PrometheusInput::check() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

// Returns how long to wait. A query holds one answer at a time, so the slowest sets the pace of a backfill.
Duration PrometheusInput::poll_once(Poll& poll, const std::stop_token& stop) {
  const BinIndex due = last_due();
  std::unique_lock lock(mutex_);
  BinIndex first = std::max(poll.next, due - window_bins_);
  // Other inputs may close each bin before a failing query gets to it, and it must still be tried.
  if (poll.failures > 0) first = std::min(first, due);
  const bool holds_bins = !poll.held.empty();
  lock.unlock();
  if (first > due || holds_bins || inputs_.consumer().is_backlogged()) return idle_query_pause;
  // Bins that close together are all history, or none of them is.
  const BinIndex last = is_history(first) ? std::min(due, last_of_history_.value_or(due)) : due;
  try {
    take(poll, poll.query.fetch(first, last, stop), due);
  } catch (const QueryError& error) {
    return stop.stop_requested() ? Duration::zero() : note_failure(poll, error);
  }
  inputs_.close_due_bins();
  return Duration::zero();
}

void PrometheusInput::take(Poll& poll, SeriesBins fetched, BinIndex due) {
  const Timestamp now = inputs_.now();
  const BinIndex last = fetched.bins.back().index;
  const std::scoped_lock lock(mutex_);
  // If all queries were failing, the others likely work again too, and must not lose the bins that they
  // missed.
  const auto is_given_up = [&](const Poll& other) {
    return other.awaited_until && now >= other.awaited_until;
  };
  if (std::ranges::all_of(polls_, is_given_up)) {
    for (Poll& other : polls_) other.awaited_until = now + other.patience;
  }
  if (poll.failures > 0) spdlog::info("{}: the server answers again", poll.query.name());
  poll.failures = 0;
  poll.awaited_until.reset();
  poll.is_up = true;

  if (fetched.fault.empty() && fetched.values == 0 && last == due) fetched.fault = empty_result_advice;
  if (!fetched.fault.empty() && !poll.is_faulty) spdlog::error("{}: {}", poll.query.name(), fetched.fault);
  if (!fetched.fault.empty() || fetched.values > 0) poll.is_faulty = !fetched.fault.empty();

  // A query that has never given a value stores no bin, so that it still gets its backfill once it is mended.
  poll.values += fetched.values;
  for (ClosedBin& bin : fetched.bins) {
    poll.has_begun |= !bin.matrices.empty();
    if (poll.has_begun && bin.index >= poll.next) poll.held.push_back(std::move(bin));
  }
  poll.next = std::max(poll.next, last + 1);
  if (last == last_of_history_ && poll.has_begun)
    spdlog::info("{}: the backfill is fetched", poll.query.name());
}

Duration PrometheusInput::note_failure(Poll& poll, const QueryError& error) {
  const Timestamp now = inputs_.now();
  const std::scoped_lock lock(mutex_);
  if (poll.failures == 0) {
    spdlog::warn("{}: {}; will keep trying", poll.query.name(), error.what());
    poll.awaited_until = now + poll.patience;
  }
  poll.is_up = poll.is_faulty = error.kind == QueryError::Kind::wrong_query;
  return error.pause_after(poll.failures++);
}

void PrometheusInput::expose(Exposition& metrics) const {
  const auto up = metrics.gauge("prometheus_up", "0 if the server did not answer the query's last request.");
  const auto faulty = metrics.gauge("prometheus_query_faulty",
                                    "1 if the query is refused, in doubt or empty; the log says why.");
  const auto values = metrics.counter("prometheus_values_total", "Values that the query has given.");
  const std::scoped_lock lock(mutex_);
  for (const Poll& poll : polls_) {
    up.add(poll.is_up ? 1 : 0, poll.labels);
    faulty.add(poll.is_faulty ? 1 : 0, poll.labels);
    values.add(poll.values, poll.labels);
  }
}

}  // namespace lacuna::daemon
