#include "core/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"

namespace lacuna {

std::string_view name_of(VerdictKind kind) {
  constexpr std::array names{"accept", "acknowledge", "unacknowledge", "false-alarm", "true-alarm", "note"};
  return names.at(static_cast<std::size_t>(kind));
}

void Verdict::write_on(Incident& incident) const {
  if (kind == VerdictKind::acknowledge) incident.acknowledged = incident.acknowledged.value_or(time);
  if (kind == VerdictKind::unacknowledge) incident.acknowledged.reset();
  if (kind == VerdictKind::false_alarm) incident.false_alarm = incident.false_alarm.value_or(time);
  if (kind == VerdictKind::true_alarm) incident.false_alarm.reset();
  if (kind != VerdictKind::note || std::ranges::count(incident.notes, Note{time, text}) > 0) return;
  if (text.empty() || text.size() > most_note_bytes)
    throw Error(fmt::format("a note has from 1 to {} bytes", most_note_bytes));
  if (incident.notes.size() == most_notes)
    throw Error(fmt::format("the incident has the limit of {} notes", most_notes));
  incident.notes.push_back({time, text});
}

}  // namespace lacuna
