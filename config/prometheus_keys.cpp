#include "config/prometheus_keys.hpp"

#include <fmt/core.h>

#include "config/service_keys.hpp"
#include "core/error.hpp"
#include "core/measure_registry.hpp"

namespace lacuna::config {

Key prometheus_keys(std::vector<daemon::PrometheusOptions>& queries) {
  using namespace std::chrono_literals;
  constexpr std::size_t most_queries = 64;  // each has a thread
  const auto begin = [&](const Value& table) {
    if (queries.size() == most_queries)
      table.fail(fmt::format("occurs more than the limit of {} times", most_queries));
    queries.emplace_back();
  };
  // Tables are read in the order of their names, so each [[measure]] has been declared by now.
  const auto measure = [&](const Value& value) {
    queries.back().measure = value.parsed(parse_measure, measure_names());
  };
  const auto headers = [&](const Value& list) {
    list.each([&](const Value& value) {
      if (!daemon::is_header(value.text())) value.fail(fmt::format("must each be {}", daemon::header_form));
      queries.back().server.headers.push_back(value.text());
    });
  };
  const auto password = [&](const Value& value) {
    const auto secret = read_secret(readable_file(value));
    if (!secret) value.fail(fmt::format("must name {}", secret_form));
    queries.back().server.password = *secret;
  };
  const auto check = [&](const Value& table) {
    try {
      daemon::check_query(queries.back());
    } catch (const Error& error) {
      table.fail(fmt::format("cannot be used: {}", error.what()));
    }
  };
  std::vector<Key> keys = http_target_keys([&]() -> daemon::HttpTarget& { return queries.back().server; });
  keys.insert(
      keys.end(),
      {{.name = "query",
        .read = [&](const Value& value) { queries.back().query = value.text(); },
        .required = true},
       {"origin_label", [&](const Value& value) { queries.back().origin_label = value.text(); }},
       {"destination_label", [&](const Value& value) { queries.back().destination_label = value.text(); }},
       {"measure", measure},
       {"patience", [&](const Value& value) { queries.back().patience = value.duration(0s, 1h); }},
       {"user", [&](const Value& value) { queries.back().server.user = value.text(); }},
       {"password_file", password},
       {"headers", headers}});
  return {.name = "prometheus", .read = begin, .keys = std::move(keys), .check = check};
}

}  // namespace lacuna::config
