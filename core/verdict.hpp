// What an operator says of an incident.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/incident.hpp"

namespace lacuna {

inline constexpr std::size_t most_notes = 100;  // of one incident
inline constexpr std::size_t most_note_bytes = 2000;

enum class VerdictKind : std::uint8_t { accept, acknowledge, unacknowledge, false_alarm, true_alarm, note };

std::string_view name_of(VerdictKind kind);

struct Verdict {
  VerdictKind kind = VerdictKind::note;
  Timestamp time;
  std::string text;  // of a note

  bool ends_incident() const { return kind == VerdictKind::accept || kind == VerdictKind::false_alarm; }

  // A second time, it changes nothing. Throws Error for a note past the limits.
  void write_on(Incident& incident) const;
};

}  // namespace lacuna
