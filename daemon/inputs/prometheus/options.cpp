#include "daemon/inputs/prometheus/options.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "daemon/http/url.hpp"
#include "daemon/inputs/prometheus/promql.hpp"

namespace lacuna::daemon {

void check_query(const PrometheusOptions& options) {
  constexpr std::size_t most_query_bytes = 64U << 10U;
  const HttpTarget& server = options.server;
  // The URL may hold a secret, so no message repeats it.
  if (!host_of(server.url) || server.url.find_first_of("?#") != std::string::npos)
    throw Error("the server's URL must begin with http:// or https://, and end before any ? or #");
  if (!server.token.empty() && !server.user.empty()) throw Error("give a token or a user, but not both");
  if (server.user.empty() && !server.password.empty()) throw Error("a password needs a user");
  if (options.query.empty() || options.query.size() > most_query_bytes)
    throw Error("the query must be from 1 byte to 64 KiB long");
  if (options.origin_label == options.destination_label)
    throw Error("name one label for the origin and another for the destination, or only one for totals");
  if ((options.origin_label.empty() || options.destination_label.empty()) &&
      options.measure->totals != Totals::sum) {
    throw Error(fmt::format(
        "{} needs both an origin label and a destination label, since only traffic has measured totals; "
        "label_replace() can add one",
        options.measure->name));
  }
  if (const auto counter = promql::raw_counter(options.query)) {
    throw Error(fmt::format(
        "{0} is named like a counter, which only ever rises; ask for rate({0}[$__interval]), or for "
        "avg_over_time({0}[$__interval]) if it is a gauge",
        *counter));
  }
}

}  // namespace lacuna::daemon
