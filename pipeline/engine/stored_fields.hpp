// The stored fields of core's types, for the checkpoint and the tracking record.
#pragma once

#include <cereal/types/array.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/common.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

#include "core/incident.hpp"
#include "core/lanes.hpp"
#include "pipeline/state/sections.hpp"
#include "pipeline/state/stored_measure.hpp"

namespace cereal {

// Pairs are stored in groups of four, and each field of a group as four floats.
template <typename Archive>
void serialize(Archive& archive, lacuna::Lanes& lanes) {
  static_assert(lacuna::lane_count == 4);
  archive(binary_data(&lanes, sizeof lanes));
}

template <typename Archive>
void serialize(Archive& archive, lacuna::Talker& talker) {
  archive(talker.kind, talker.label, talker.bytes_per_second, talker.packets_per_second);
}

template <typename Archive>
void serialize(Archive& archive, lacuna::IncidentPair& pair) {
  archive(pair.origin, pair.destination, pair.observed, pair.expected, pair.score);
}

template <typename Archive>
void serialize(Archive& archive, lacuna::Note& note) {
  archive(note.time, note.text);
}

template <typename Archive>
void serialize(Archive& archive, lacuna::Suspect& suspect) {
  archive(suspect.kind, suspect.name, suspect.score);
}

template <typename Archive>
void serialize(Archive& archive, lacuna::Incident& incident) {
  archive(incident.id, incident.measure, incident.fired, incident.start, incident.end, incident.origin,
          incident.destination, incident.kind, incident.severity, incident.observed, incident.expected,
          incident.score, incident.excess, incident.estimated_share, incident.pair_count, incident.pairs,
          incident.talkers, incident.suspects);
}

}  // namespace cereal
