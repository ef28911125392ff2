// Interfaces' names and descriptions, from the labels that snmp_exporter gives its series.
#pragma once

#include <span>
#include <stop_token>
#include <vector>

#include "daemon/inputs/prometheus/options.hpp"
#include "ingest/flows/options.hpp"
#include "ingest/wire/interface_name.hpp"

namespace lacuna::daemon {

// A series' exporter is told by its address, or by the name that `exporters` gives it. Throws Error, with the
// cause, if no interface can be told.
std::vector<wire::InterfaceName> fetch_interface_names(const InterfaceSource& source,
                                                       std::span<const flows::ExporterOptions> exporters,
                                                       const std::stop_token& stop = {});

}  // namespace lacuna::daemon
