#pragma once

#include <chrono>
#include <string>

#include "core/measure.hpp"
#include "daemon/http/client.hpp"

namespace lacuna::daemon {

// One query, and how its series become pairs.
struct PrometheusOptions {
  HttpTarget server{.timeout = std::chrono::seconds(30)};  // its URL lacks /api/v1
  std::string query;
  // If one of these is empty, the series are the totals of the nodes that the other names.
  std::string origin_label;
  std::string destination_label;
  Measure measure = Measure::value;
  Duration patience = std::chrono::minutes(1);  // how long other inputs' bins wait for a failing server

  bool operator==(const PrometheusOptions&) const = default;
};

// A query whose series have an interface's name and description as labels, as those of snmp_exporter do.
struct InterfaceSource {
  HttpTarget server{.timeout = std::chrono::seconds(30)};
  std::string query = "ifHCInOctets";
  std::string exporter_label = "instance";

  bool operator==(const InterfaceSource&) const = default;
};

// Throws Error, saying what to mend, for a fault that shows without asking the server.
void check_query(const PrometheusOptions& options);

}  // namespace lacuna::daemon
