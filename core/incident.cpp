#include "core/incident.hpp"

namespace lacuna {

std::string_view name_of(IncidentKind kind) {
  constexpr std::array names{"surge",          "drop",  "black-hole",   "ramp", "fan-in",
                             "fan-out",        "shift", "network-wide", "path", "host",
                             "between-groups", "flood", "silence"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string_view name_of(Severity severity) {
  return severity == Severity::critical ? "critical" : "warning";
}

std::string_view name_of(SuspectKind kind) {
  return kind == SuspectKind::link ? "link" : "node";
}

}  // namespace lacuna
