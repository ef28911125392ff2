#include "daemon/inputs/prometheus/interface_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "daemon/endpoint.hpp"
#include "daemon/http/url.hpp"
#include "daemon/inputs/prometheus/answer.hpp"
#include "daemon/inputs/prometheus/range_query.hpp"
#include "daemon/wall_clock.hpp"

namespace lacuna::daemon {
namespace {

// The label may have a port, as Prometheus's `instance` often does.
std::optional<wire::Address> exporter_called(const std::string& label,
                                             std::span<const flows::ExporterOptions> exporters) {
  const std::optional<Endpoint> endpoint = parse_endpoint(label);
  for (const std::string& name : {label, endpoint ? endpoint->host : label.substr(0, label.rfind(':'))}) {
    const auto named = std::ranges::find(exporters, name, &flows::ExporterOptions::name);
    if (!name.empty() && named != exporters.end()) return named->address;
    if (const auto address = wire::parse_address(name)) return address;
  }
  return std::nullopt;
}

}  // namespace

std::vector<wire::InterfaceName> fetch_interface_names(const InterfaceSource& source,
                                                       std::span<const flows::ExporterOptions> exporters,
                                                       const std::stop_token& stop) {
  const std::string now = std::to_string(wall_clock().time_since_epoch() / std::chrono::seconds(1));
  const HttpReply reply = HttpClient(range_endpoint(source.server))
                              .get({{"query", source.query}, {"start", now}, {"end", now}, {"step", "300"}},
                                   most_range_answer_bytes, stop);
  const auto failure = [&](const std::string& cause) {
    return Error(
        fmt::format("no interface names from {}: {}", host_of(source.server.url).value_or(""), cause));
  };
  std::optional<RangeAnswer> answer = read_range_answer(reply.body);
  if (reply.status == 0) throw failure(reply.failure);
  if (!answer || answer->error)
    throw failure(answer ? answer->error.value_or("")
                         : fmt::format("it answered with status {}, and no result", reply.status));

  std::vector<wire::InterfaceName> names;
  for (RangeSeries& series : answer->series) {
    const std::string& digits = series.labels["ifIndex"];
    std::uint32_t index = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), index);
    const std::optional<wire::Address> exporter =
        exporter_called(series.labels[source.exporter_label], exporters);
    if (!exporter || index == 0) continue;
    names.push_back({*exporter, index, series.labels[series.labels.contains("ifName") ? "ifName" : "ifDescr"],
                     series.labels["ifAlias"], true});
  }
  if (names.empty()) {
    throw failure(
        fmt::format("none of the query's {} series has the label ifIndex, and a label {} that holds an "
                    "exporter's address or name",
                    answer->series.size(), source.exporter_label));
  }
  return names;
}

}  // namespace lacuna::daemon
