#include "pipeline/incident_json.hpp"

#include "pipeline/json_writer.hpp"

namespace lacuna::pipeline {

std::string to_json(const Incident& incident) {
  JsonWriter json;
  json.begin_object()
      .member("fired", incident.fired)
      .member("start", incident.start)
      .member("end", incident.end)
      .member("origin", incident.origin)
      .member("destination", incident.destination)
      .member("kind", name_of(incident.kind))
      .member("severity", name_of(incident.severity))
      .member("observed", incident.observed)
      .member("expected", incident.expected)
      .member("id", incident.id)
      .member("measure", name_of(incident.measure))
      .member("score", incident.score)
      .member("excess", incident.excess)
      .member("estimated_share", incident.estimated_share)
      .member("pair_count", incident.pair_count);
  json.key("pairs").begin_array();
  for (const IncidentPair& pair : incident.pairs) {
    json.begin_object()
        .member("origin", pair.origin)
        .member("destination", pair.destination)
        .member("observed", pair.observed)
        .member("expected", pair.expected)
        .member("score", pair.score)
        .end_object();
  }
  json.end_array().key("talkers").begin_array();
  for (const Talker& talker : incident.talkers) {
    json.begin_object()
        .member("kind", name_of(talker.kind))
        .member("label", talker.label)
        .member("bytes_per_second", talker.bytes_per_second)
        .member("packets_per_second", talker.packets_per_second)
        .end_object();
  }
  return json.end_array().end_object().take();
}

}  // namespace lacuna::pipeline
