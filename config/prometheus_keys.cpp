#include "config/prometheus_keys.hpp"

#include <fmt/core.h>

#include "config/service_keys.hpp"
#include "core/error.hpp"
#include "core/measure_registry.hpp"

namespace lacuna::config {

namespace {

template <class Query>
Reader begin_query(std::vector<Query>& queries) {
  return [&](const Value& table) {
    constexpr std::size_t most_queries = 64;
    if (queries.size() == most_queries)
      table.fail(fmt::format("occurs more than the limit of {} times", most_queries));
    queries.emplace_back();
  };
}

// The keys of the server, and then these.
std::vector<Key> server_keys(const std::function<daemon::HttpTarget&()>& server,
                             std::initializer_list<Key> more) {
  const auto headers = [=](const Value& list) {
    list.each([&](const Value& value) {
      if (!daemon::is_header(value.text())) value.fail(fmt::format("must each be {}", daemon::header_form));
      server().headers.push_back(value.text());
    });
  };
  const auto password = [=](const Value& value) {
    const auto secret = read_secret(readable_file(value));
    if (!secret) value.fail(fmt::format("must name {}", secret_form));
    server().password = *secret;
  };
  std::vector<Key> keys = http_target_keys(server);
  keys.insert(keys.end(), {{"user", [=](const Value& value) { server().user = value.text(); }},
                           {"password_file", password},
                           {"headers", headers}});
  keys.insert(keys.end(), more);
  return keys;
}

}  // namespace

Key interface_source_keys(std::vector<daemon::InterfaceSource>& sources) {
  return {"interface_names", begin_query(sources),
          server_keys([&]() -> daemon::HttpTarget& { return sources.back().server; },
                      {{"query", [&](const Value& value) { sources.back().query = value.text(); }},
                       {"exporter_label",
                        [&](const Value& value) { sources.back().exporter_label = value.text(); }}})};
}

Key prometheus_keys(std::vector<daemon::PrometheusOptions>& queries) {
  using namespace std::chrono_literals;
  // Tables are read in the order of their names, so each [[measure]] has been declared by now.
  const auto measure = [&](const Value& value) {
    queries.back().measure = value.parsed(parse_measure, measure_names());
  };

  const auto check = [&](const Value& table) {
    try {
      daemon::check_query(queries.back());
    } catch (const Error& error) {
      table.fail(fmt::format("cannot be used: {}", error.what()));
    }
  };
  std::vector<Key> keys = server_keys(
      [&]() -> daemon::HttpTarget& { return queries.back().server; },
      {{.name = "query",
        .read = [&](const Value& value) { queries.back().query = value.text(); },
        .required = true},
       {"origin_label", [&](const Value& value) { queries.back().origin_label = value.text(); }},
       {"destination_label", [&](const Value& value) { queries.back().destination_label = value.text(); }},
       {"measure", measure},
       {"patience", [&](const Value& value) { queries.back().patience = value.duration(0s, 1h); }}});
  return {.name = "prometheus", .read = begin_query(queries), .keys = std::move(keys), .check = check};
}

}  // namespace lacuna::config
