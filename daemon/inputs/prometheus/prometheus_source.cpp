#include "daemon/inputs/prometheus/prometheus_source.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <deque>
#include <thread>

#include "daemon/http/url.hpp"
#include "daemon/inputs/prometheus/range_query.hpp"

namespace lacuna::daemon {
namespace {

class PrometheusSource final : public ingest::BinSource {
 public:
  PrometheusSource(const PrometheusOptions& options, BinGrid grid, BinIndex first, BinIndex last)
      : query_(host_of(options.server.url).value_or(""), options, grid),
        grid_(grid),
        first_(first),
        last_(last),
        next_(first) {
    fetch_until_values();
    if (bins_.empty()) {
      throw InputError(query_.name(), fmt::format("from {} to {}, {}", format_time(grid.start_of(first)),
                                                  format_time(grid.end_of(last)), empty_result_advice));
    }
  }

  BinGrid grid() const override { return grid_; }

  std::optional<ClosedBin> next() override {
    fetch_until_values();
    if (bins_.empty()) return std::nullopt;
    ClosedBin bin = std::move(bins_.front());
    bins_.pop_front();
    return bin;
  }

  double progress() const override {
    return static_cast<double>(next_ - first_ - std::ssize(bins_)) / static_cast<double>(last_ - first_ + 1);
  }

 private:
  static constexpr int most_retries = 4;
  static constexpr Duration longest_pause = std::chrono::minutes(2);

  void fetch_until_values() {
    while (bins_.empty() && next_ <= last_) {
      SeriesBins fetched = fetch_with_retries();
      if (!fetched.fault.empty()) throw InputError(query_.name(), fetched.fault);
      next_ = fetched.bins.back().index + 1;
      for (ClosedBin& bin : fetched.bins) {
        if (!bin.matrices.empty()) bins_.push_back(std::move(bin));
      }
    }
  }

  // A server that has never been reached is more likely misspelt than restarting.
  SeriesBins fetch_with_retries() {
    for (int failures = 0;; ++failures) {
      try {
        return query_.fetch(next_, last_);
      } catch (const QueryError& error) {
        const bool may_pass = error.kind == QueryError::Kind::busy ||
                              (error.kind == QueryError::Kind::unreachable && next_ > first_);
        const Duration pause = error.pause_after(failures);
        if (!may_pass || failures == most_retries || pause > longest_pause)
          throw InputError(query_.name(), error.what());
        spdlog::warn("{}: {}; trying again in {}", query_.name(), error.what(), format_duration(pause));
        std::this_thread::sleep_for(pause);
      }
    }
  }

  RangeQuery query_;
  BinGrid grid_;
  BinIndex first_;
  BinIndex last_;
  BinIndex next_;  // to be fetched
  std::deque<ClosedBin> bins_;
};

}  // namespace

std::unique_ptr<ingest::BinSource> open_prometheus(const PrometheusOptions& options, BinGrid grid,
                                                   Timestamp since, Timestamp until) {
  const std::int64_t most_bins = ingest::TraceLimits().bins;
  const BinIndex first = grid.bin_of(std::max(since, Timestamp()));
  const BinIndex last = grid.bin_of(until) - 1;
  if (last < first || last - first >= most_bins) {
    throw Error(
        fmt::format("--since must span from 1 to {} bins of {}", most_bins, format_duration(grid.width)));
  }
  return std::make_unique<PrometheusSource>(options, grid, first, last);
}

}  // namespace lacuna::daemon
