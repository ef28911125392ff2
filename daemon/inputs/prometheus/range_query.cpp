#include "daemon/inputs/prometheus/range_query.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <utility>

#include "daemon/inputs/prometheus/promql.hpp"

namespace lacuna::daemon {
namespace {

using namespace std::chrono_literals;

// Requests grow by this factor until they hold about this many points.
constexpr std::int64_t span_growth = 4;
constexpr std::int64_t points_per_request = 250'000;

constexpr std::size_t most_query_warnings = 20;
constexpr Duration most_clock_skew = 1min;

}  // namespace

HttpTarget range_endpoint(HttpTarget server) {
  server.url += server.url.ends_with('/') ? "api/v1/query_range" : "/api/v1/query_range";
  return server;
}

namespace {

// No status is set aside for a limit on samples or points, so the servers' words must tell.
bool asks_too_much(const HttpReply& reply) {
  constexpr std::array signs{"too many", "exceed", "limit"};
  const auto is_said = [&](const char* sign) { return reply.body.find(sign) != std::string::npos; };
  return reply.is_too_large || reply.status == 413 ||
         ((reply.status == 400 || reply.status == 422) && std::ranges::any_of(signs, is_said));
}

// Only the API's own error is repeated. Any other body may be a proxy's, and echo the request's secrets.
QueryError failure_of(const HttpReply& reply, const std::optional<RangeAnswer>& answer) {
  using Kind = QueryError::Kind;
  if (reply.is_too_large) {
    return {Kind::wrong_query,
            fmt::format("one bin's answer is over the limit of {} MiB; ask for fewer series",
                        most_range_answer_bytes >> 20U)};
  }
  if (reply.status == 0) return {reply.timed_out ? Kind::busy : Kind::unreachable, reply.failure};
  const std::string status = fmt::format("the server answered {}", reply.status);
  if (reply.status == 401 || reply.status == 403)
    return {Kind::wrong_server, status + "; check the token, the user and password, and any tenant's header"};
  const bool has_error = answer && answer->error;
  const std::string said = has_error ? status + ": " + *answer->error : status;
  if (reply.status == 408 || reply.status == 429 || reply.status >= 500)
    return {Kind::busy, said, reply.retry_after};
  if (has_error && reply.status != 404) return {Kind::wrong_query, said};
  return {Kind::wrong_server,
          status + ", but not as Prometheus's API does; give the URL that comes before /api/v1/query_range"};
}

}  // namespace

Duration QueryError::pause_after(int earlier_failures) const {
  return std::max<Duration>(retry_after, std::min(1s * (1 << std::min(earlier_failures, 5)), 30s));
}

RangeQuery::RangeQuery(std::string name, const PrometheusOptions& options, BinGrid grid)
    : name_(std::move(name)), options_(options), grid_(grid), client_(range_endpoint(options.server)) {
  if (options.measure->value_unit == "ms" && promql::gives_seconds(options.query))
    warn_once("the query seems to give seconds, and the measure is in milliseconds; multiply it by 1000");
}

SeriesBins RangeQuery::fetch(BinIndex first, BinIndex last, const std::stop_token& stop) {
  last = std::min(last, first + span_bins_ - 1);
  HttpReply reply = request(first, last, stop);
  while (asks_too_much(reply) && last > first) {
    longest_bins_ = (last - first + 1) / 2;
    last = first + longest_bins_ - 1;
    reply = request(first, last, stop);
  }
  const std::optional<RangeAnswer> answer = read_range_answer(reply.body);
  if (reply.status / 100 != 2 || !answer || answer->error) {
    const QueryError failure = failure_of(reply, answer);
    // A request that ran out of time may have been too long. A refusal of a single bin shows no limit.
    if (failure.kind == QueryError::Kind::busy)
      span_bins_ = std::max<std::int64_t>(1, (last - first + 1) / 2);
    if (asks_too_much(reply)) longest_bins_ = most_points_per_series;
    throw QueryError(failure);
  }
  // The future is empty, and to close its bins would make every input's real data late.
  if (reply.date && grid_.end_of(last) > *reply.date + most_clock_skew) {
    throw QueryError(QueryError::Kind::wrong_server,
                     fmt::format("the server's clock says {}, and ours is ahead of it; set one of them right",
                                 format_time(*reply.date)));
  }
  const std::int64_t fitting = points_per_request / std::max<std::int64_t>(1, std::ssize(answer->series));
  span_bins_ = std::clamp<std::int64_t>(std::min(fitting, span_growth * span_bins_), 1, longest_bins_);

  SeriesBins result = bin_series(*answer, options_, grid_, first, last);
  if (answer->is_partial) warn_once("an answer is partial, so its traffic can show a surge but not a drop");
  for (const std::string& warning : answer->warnings) warn_once("the server warns: " + warning);
  for (const std::string& warning : result.warnings) warn_once(warning);
  return result;
}

HttpReply RangeQuery::request(BinIndex first, BinIndex last, const std::stop_token& stop) {
  const auto seconds = [](Duration duration) { return std::to_string(duration / 1s); };
  // A server ignores the parameters that it does not know.
  return client_.get({{"query", promql::for_bins(options_.query, grid_.width)},
                      {"start", seconds(grid_.end_of(first).time_since_epoch())},
                      {"end", seconds(grid_.end_of(last).time_since_epoch())},
                      {"step", seconds(grid_.width)},
                      {"lookback_delta", seconds(grid_.width)}},
                     most_range_answer_bytes, stop);
}

void RangeQuery::warn_once(const std::string& warning) {
  if (warned_.size() < most_query_warnings && warned_.insert(warning).second)
    spdlog::warn("{}: {}", name_, warning);
}

}  // namespace lacuna::daemon
