// Incidents and quantities in words, for logs, tables and notifications.
#pragma once

#include <string>
#include <string_view>

#include "core/incident.hpp"

namespace lacuna::pipeline {

// Three digits and a prefix: 1.25M for a trace's own unit, 10.0 Mbit/s for bytes, 830 packets/s.
std::string format_rate(double rate, Measure measure);

// The text with its control characters escaped, so that a name cannot forge a log line or steer a terminal.
std::string printable(std::string_view text);

// "ams -> fra"
std::string describe_scope(const Incident& incident);

// "critical surge on ams -> fra: 9.80 Gbit/s, expected 1.20 Gbit/s"
std::string describe(const Incident& incident);

// All that is known of it, in a few lines.
std::string explain(const Incident& incident);

}  // namespace lacuna::pipeline
