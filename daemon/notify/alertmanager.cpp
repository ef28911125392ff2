#include "daemon/notify/alertmanager.hpp"

#include <algorithm>
#include <set>

#include "pipeline/format/describe.hpp"
#include "pipeline/format/incident_json.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::daemon {
namespace {

using namespace std::chrono_literals;

constexpr Duration resend_interval = 1min;
// An alert outlives three failed resends, or a restart, but not a Lacuna that is gone for good.
constexpr Duration alert_lifetime = 4 * resend_interval;

void write_alert(pipeline::JsonWriter& json, const Incident& incident, Timestamp start, Timestamp end,
                 const std::string& page) {
  json.begin_object().key("labels").begin_object();
  json.member("alertname", std::string_view("LacunaIncident"))
      .member("origin", incident.origin)
      .member("destination", incident.destination)
      .member("measure", name_of(incident.measure))
      .member("severity", name_of(incident.severity));
  if (!incident.address.empty()) json.member("address", incident.address);
  for (const auto& [name, value] : incident.labels) json.member(name, value);
  json.end_object().key("annotations").begin_object();
  json.member("summary", pipeline::describe(incident))
      .member("description", pipeline::explain(incident))
      .member("kind", name_of(incident.kind))
      .member("incident", pipeline::to_json(incident));
  json.end_object()
      .member("startsAt", std::min(start, end))  // the clock may have been set back
      .member("endsAt", end)
      .member("generatorURL", link_to(page, incident))
      .end_object();
}

}  // namespace

AlertmanagerChannel::Labels AlertmanagerChannel::labels_of(const Incident& incident) {
  return {incident.origin,   incident.destination, incident.measure,
          incident.severity, incident.address,     incident.labels};
}

std::optional<Timestamp> AlertmanagerChannel::firing_since(const Incident& incident) const {
  const auto told = progress().open.find(incident.id);
  if (told == progress().open.end() || told->second.severity != incident.severity) return std::nullopt;
  return told->second.since;
}

void AlertmanagerChannel::resolve(const Incident& incident) {
  Resolution& resolution = resolved_[labels_of(incident)];
  // One resolution serves all the incidents that have had these labels.
  if (resolution.incident.end && resolution.incident.id != incident.id) give_up(resolution.incident.id);
  resolution = {incident, version_, firing_since(incident)};
}

std::size_t AlertmanagerChannel::note(const Incident& incident) {
  const auto known = open_.find(incident.id);
  const bool is_known = known != open_.end();
  if (!is_known && is_settled(incident)) return 0;
  Incident before = is_known ? known->second : incident;
  if (const auto told = progress().open.find(incident.id); !is_known && told != progress().open.end())
    before.severity = told->second.severity;  // by the run before this one
  const bool relabelled = labels_of(before) != labels_of(incident);
  if (!is_known || relabelled || incident.end) ++version_;
  if (relabelled) resolve(before);
  if (incident.end) {
    open_.erase(incident.id);
    resolve(incident);
  } else {
    open_[incident.id] = incident;
  }
  if (resolved_.size() <= most_waiting_incidents) return 0;
  const auto oldest =
      std::ranges::min_element(resolved_, {}, [](const auto& entry) { return entry.second.version; });
  if (oldest->second.incident.end) give_up(oldest->second.incident.id);
  resolved_.erase(oldest);
  return 1;
}

std::optional<Notification> AlertmanagerChannel::next(Timestamp now) {
  const bool is_time = std::chrono::abs(now - delivered_at_) >= resend_interval;
  if ((open_.empty() && resolved_.empty()) || (version_ == delivered_version_ && !is_time))
    return std::nullopt;
  std::vector<Incident> firing;
  for (const auto& [id, incident] : open_) {
    if (!firing_since(incident)) firing.push_back(incident);
  }
  return Notification{body(now), [this, now, version = version_, firing = std::move(firing)] {
                        note_delivery(now, version, firing);
                      }};
}

// `firing` are the alerts that the message told of for the first time. Any change since has a later version.
void AlertmanagerChannel::note_delivery(Timestamp now, std::uint64_t version,
                                        const std::vector<Incident>& firing) {
  delivered_at_ = now;
  delivered_version_ = version;
  for (const Incident& incident : firing) mark_open(incident.id, {incident.severity, now});
  for (auto& [labels, resolution] : resolved_) {
    if (resolution.version > version) continue;
    if (resolution.incident.end) mark_ended(resolution.incident.id);
    resolution.ends = resolution.ends.value_or(now);
    --resolution.sends_left;
  }
  std::erase_if(resolved_, [](const auto& entry) { return entry.second.sends_left == 0; });
}

std::string AlertmanagerChannel::body(Timestamp now) const {
  pipeline::JsonWriter json;
  json.begin_array();
  std::set<Labels> firing;
  for (const auto& [id, incident] : open_) {
    if (firing.insert(labels_of(incident)).second)
      write_alert(json, incident, firing_since(incident).value_or(now), now + alert_lifetime, page_);
  }
  for (const auto& [labels, resolution] : resolved_) {
    if (firing.contains(labels)) continue;
    write_alert(json, resolution.incident, resolution.starts.value_or(now),
                std::min(resolution.ends.value_or(now), now), page_);
  }
  return json.end_array().take();
}

}  // namespace lacuna::daemon
