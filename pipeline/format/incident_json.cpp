#include "pipeline/format/incident_json.hpp"

#include "core/error.hpp"
#include "core/measure_registry.hpp"
#include "pipeline/format/json_object.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::pipeline {
namespace {

// The enumerator, up to `last`, that has this name.
template <class Enum>
Enum named(const std::string& name, Enum last) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (name_of(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  throw Error("an incident has the unknown word '" + name + "'");
}

// These members are left out where they say nothing.
void write_details(JsonWriter& json, const Incident& incident) {
  if (!incident.address.empty()) json.member("address", incident.address);
  if (!incident.labels.empty()) {
    json.key("labels").begin_object();
    for (const auto& [name, value] : incident.labels) json.member(name, value);
    json.end_object();
  }
  if (incident.recurring) json.member("recurring", true);
  if (incident.acknowledged) json.member("acknowledged", incident.acknowledged);
  if (incident.false_alarm) json.member("false_alarm", incident.false_alarm);
  if (incident.notes.empty()) return;
  json.list("notes", incident.notes, [&](const Note& note) {
    json.begin_object().member("time", note.time).member("text", note.text).end_object();
  });
}

void read_details(const JsonObject& json, Incident& incident) {
  if (json.has("address")) incident.address = json.text("address");
  incident.labels = json.text_members("labels");
  incident.recurring = json.has("recurring");
  if (json.has("acknowledged")) incident.acknowledged = json.time("acknowledged");
  if (json.has("false_alarm")) incident.false_alarm = json.time("false_alarm");
  for (const JsonObject& note : json.objects("notes"))
    incident.notes.push_back({note.time("time"), note.text("text")});
}

}  // namespace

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
  if (incident.measure->family != Measure::value->family)
    json.member("measure_kind", name_of(incident.measure->kind)).member("unit", incident.measure->value_unit);
  if (incident.kind == IncidentKind::between_groups) {
    const auto host = [&](const std::string& name) { json.value(name); };
    json.list("origins", incident.groups[0], host).list("destinations", incident.groups[1], host);
  }
  write_details(json, incident);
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
  json.end_array().key("suspects").begin_array();
  for (const Suspect& suspect : incident.suspects) {
    json.begin_object()
        .member("kind", name_of(suspect.kind))
        .member("name", suspect.name)
        .member("score", suspect.score)
        .end_object();
  }
  return json.end_array().end_object().take();
}

Incident incident_from_json(std::string_view text) {
  const JsonObject json(text);
  Incident incident;
  incident.id = json.count("id");
  const std::optional<Measure> measure =
      json.has("measure_kind") ? measure_stored_as(json.text("measure_kind") + ' ' + json.text("measure") +
                                                   ' ' + json.text("unit"))
                               : parse_measure(json.text("measure"));
  if (!measure) throw Error("an incident has the unknown measure '" + json.text("measure") + "'");
  incident.measure = *measure;
  incident.fired = json.time("fired");
  incident.start = json.time("start");
  if (json.has("end")) incident.end = json.time("end");
  incident.origin = json.text("origin");
  incident.destination = json.text("destination");
  incident.kind = named(json.text("kind"), incident_kinds.back());
  incident.severity = named(json.text("severity"), severities.back());
  if (incident.kind == IncidentKind::between_groups)
    incident.groups = {json.texts("origins"), json.texts("destinations")};
  incident.observed = json.number("observed");
  incident.expected = json.number("expected");
  incident.score = json.number("score");
  incident.excess = json.number("excess");
  incident.estimated_share = json.number("estimated_share");
  incident.pair_count = json.count("pair_count");
  read_details(json, incident);
  for (const JsonObject& pair : json.objects("pairs")) {
    incident.pairs.push_back({pair.text("origin"), pair.text("destination"), pair.number("observed"),
                              pair.number("expected"), pair.number("score")});
  }
  for (const JsonObject& talker : json.objects("talkers")) {
    incident.talkers.push_back({named(talker.text("kind"), TalkerKind::input_interface), talker.text("label"),
                                talker.number("bytes_per_second"), talker.number("packets_per_second")});
  }
  for (const JsonObject& suspect : json.objects("suspects")) {
    incident.suspects.push_back(
        {named(suspect.text("kind"), SuspectKind::link), suspect.text("name"), suspect.number("score")});
  }
  return incident;
}

}  // namespace lacuna::pipeline
