#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/bin.hpp"
#include "core/time.hpp"

namespace lacuna {

enum class IncidentKind : std::uint8_t {
  surge,
  drop,
  black_hole,
  ramp,
  fan_in,
  fan_out,
  shift,
  network_wide,
  // Of latency and loss.
  path,
  host,
  between_groups,
  flood,   // on one address or small subnet
  silence  // of a watched pair
};
enum class Severity : std::uint8_t { warning, critical };
enum class SuspectKind : std::uint8_t { node, link };

inline constexpr std::array incident_kinds{
    IncidentKind::surge,  IncidentKind::drop,    IncidentKind::black_hole,     IncidentKind::ramp,
    IncidentKind::fan_in, IncidentKind::fan_out, IncidentKind::shift,          IncidentKind::network_wide,
    IncidentKind::path,   IncidentKind::host,    IncidentKind::between_groups, IncidentKind::flood,
    IncidentKind::silence};
inline constexpr std::array severities{Severity::warning, Severity::critical};

std::string_view name_of(IncidentKind kind);  // with hyphens: black-hole
std::string_view name_of(Severity severity);
std::string_view name_of(SuspectKind kind);

// A pair that takes part in an incident, at the incident's worst bin.
struct IncidentPair {
  std::string origin;
  std::string destination;
  double observed = 0;
  double expected = 0;
  double score = 0;

  bool operator==(const IncidentPair&) const = default;
};

// A node or a link that may have caused an incident.
struct Suspect {
  SuspectKind kind = SuspectKind::node;
  std::string name;
  double score = 0;  // how likely it is among them, from 0 to 1

  bool operator==(const Suspect&) const = default;
};

using Labels = std::map<std::string, std::string>;

struct Note {
  Timestamp time;
  std::string text;

  bool operator==(const Note&) const = default;
};

// One thing that is wrong with the traffic. Times name a bin by its start.
struct Incident {
  std::uint64_t id = 0;  // counts from 1
  Measure measure = Measure::value;
  Timestamp fired;               // the bin in which it was raised
  Timestamp start;               // its first anomalous bin
  std::optional<Timestamp> end;  // the first bin that was normal again
  std::string origin;            // its main scope, fixed when it fires; "*" means all
  std::string destination;
  IncidentKind kind = IncidentKind::surge;
  Severity severity = Severity::warning;
  double observed = 0;  // over the scope, at the worst bin
  double expected = 0;
  double score = 0;
  double excess = 0;                // observed less expected, times seconds, so far; negative for a loss
  double estimated_share = 0;       // of `observed` that was filled in, not measured
  std::size_t pair_count = 0;       // of all pairs involved
  std::vector<IncidentPair> pairs;  // the worst of them, worst first
  std::vector<Talker> talkers;
  std::vector<Suspect> suspects;                   // most likely first
  std::array<std::vector<std::string>, 2> groups;  // of the kind between_groups: the hosts on each side
  std::string address;                             // of the kind flood
  Labels labels;                                   // from the policies
  bool recurring = false;  // it came at this time on another day too, and is about to become a habit

  // What operators have said of it, and when.
  std::optional<Timestamp> acknowledged;
  std::optional<Timestamp> false_alarm;
  std::vector<Note> notes;

  bool operator==(const Incident&) const = default;
};

// What has happened to an incident. An incident opens once and resolves once, and every bin in between brings
// one event for it. The store, the metrics, the log and the notifiers all follow this one stream.
struct IncidentEvent {
  enum class Change : std::uint8_t { opened, escalated, continued, resolved };

  Change change = Change::opened;
  Incident incident;  // as it stands after the change

  bool is_news() const { return change != Change::continued; }
};

}  // namespace lacuna
