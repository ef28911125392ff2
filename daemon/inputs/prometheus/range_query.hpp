// Reads a query's bins through /api/v1/query_range, in requests that are as long as the server can bear.
#pragma once

#include <cstdint>
#include <set>
#include <stop_token>
#include <string>

#include "core/error.hpp"
#include "daemon/http/client.hpp"
#include "daemon/inputs/prometheus/options.hpp"
#include "daemon/inputs/prometheus/series_bins.hpp"

namespace lacuna::daemon {

// A request that brought no data.
class QueryError : public Error {
 public:
  enum class Kind : std::uint8_t {
    unreachable,
    busy,          // a later try may work
    wrong_server,  // the URL, the credentials or a clock is wrong
    wrong_query
  };

  QueryError(Kind its_kind, const std::string& cause, Duration wait = {})
      : Error(cause), kind(its_kind), retry_after(wait) {}

  // Doubles from a second to half a minute, unless the server has asked for longer.
  Duration pause_after(int earlier_failures) const;

  Kind kind;
  Duration retry_after;
};

inline constexpr std::string_view empty_result_advice =
    "the query gives no values; check its metric and matchers in the server's own page, and that each range "
    "in it spans two scrapes or more";

inline constexpr std::size_t most_range_answer_bytes = std::size_t{128} << 20U;

HttpTarget range_endpoint(HttpTarget server);

// For one thread at a time.
class RangeQuery {
 public:
  // `name` begins each line that it logs.
  RangeQuery(std::string name, const PrometheusOptions& options, BinGrid grid);

  // The bins from `first` on: at least one, and none after `last`. Throws QueryError.
  SeriesBins fetch(BinIndex first, BinIndex last, const std::stop_token& stop = {});

  const std::string& name() const { return name_; }

 private:
  static constexpr std::int64_t first_span_bins = 30;  // since the number of series is not known yet
  static constexpr std::int64_t most_points_per_series = 11'000;  // that Prometheus allows

  HttpReply request(BinIndex first, BinIndex last, const std::stop_token& stop);
  void warn_once(const std::string& warning);

  std::string name_;
  PrometheusOptions options_;
  BinGrid grid_;
  HttpClient client_;
  std::int64_t span_bins_ = first_span_bins;            // of the next request
  std::int64_t longest_bins_ = most_points_per_series;  // that the server is thought to allow
  std::set<std::string> warned_;
};

}  // namespace lacuna::daemon
