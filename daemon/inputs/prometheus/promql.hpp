// What can be told from the text of a query. Only the server parses it, so each of these leaves alone a query
// that it is unsure of.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/time.hpp"

namespace lacuna::daemon::promql {

// The query to send for bins of this width. The width stands in for $__interval, and a lone selector is held
// to the samples of its own bin, where the server would repeat an old one for five minutes.
std::string for_bins(std::string query, Duration width);

// The first metric that is named like a counter, in a query that neither has a range nor an offset.
std::optional<std::string> raw_counter(std::string_view query);

// Whether it reads a metric in seconds, and shows no factor that would make milliseconds of them.
bool gives_seconds(std::string_view query);

}  // namespace lacuna::daemon::promql
