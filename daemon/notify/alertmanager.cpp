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

void write_alert(pipeline::JsonWriter& json, const Incident& incident, Timestamp end,
                 const std::string& page) {
  json.begin_object().key("labels").begin_object();
  json.member("alertname", std::string_view("LacunaIncident"))
      .member("origin", incident.origin)
      .member("destination", incident.destination)
      .member("measure", name_of(incident.measure))
      .member("severity", name_of(incident.severity));
  json.end_object().key("annotations").begin_object();
  json.member("summary", pipeline::describe(incident))
      .member("description", pipeline::explain(incident))
      .member("kind", name_of(incident.kind))
      .member("incident", pipeline::to_json(incident));
  json.end_object()
      .member("startsAt", std::min(incident.start, end))  // the clock may have been set back
      .member("endsAt", end)
      .member("generatorURL", link_to(page, incident))
      .end_object();
}

}  // namespace

AlertmanagerChannel::Labels AlertmanagerChannel::labels_of(const Incident& incident) {
  return {incident.origin, incident.destination, incident.measure, incident.severity};
}

std::size_t AlertmanagerChannel::note(const Incident& incident) {
  const auto known = open_.find(incident.id);
  const bool relabelled = known != open_.end() && labels_of(known->second) != labels_of(incident);
  if (known == open_.end() || relabelled || incident.end) ++version_;
  if (relabelled) resolved_[labels_of(known->second)] = {known->second, version_};
  if (incident.end) {
    open_.erase(incident.id);
    resolved_[labels_of(incident)] = {incident, version_};
  } else {
    open_[incident.id] = incident;
  }
  if (resolved_.size() <= most_waiting_incidents) return 0;
  resolved_.erase(
      std::ranges::min_element(resolved_, {}, [](const auto& entry) { return entry.second.version; }));
  return 1;
}

std::optional<Notification> AlertmanagerChannel::next(Timestamp now) {
  const bool is_time = std::chrono::abs(now - delivered_at_) >= resend_interval;
  if ((open_.empty() && resolved_.empty()) || (version_ == delivered_version_ && !is_time))
    return std::nullopt;
  const auto on_delivered = [this, now, version = version_] {
    delivered_at_ = now;
    delivered_version_ = version;
    for (auto& [labels, resolution] : resolved_)
      resolution.sends_left -= resolution.version <= version ? 1 : 0;
    std::erase_if(resolved_, [](const auto& entry) { return entry.second.sends_left == 0; });
  };
  return Notification{body(now), on_delivered};
}

std::string AlertmanagerChannel::body(Timestamp now) const {
  pipeline::JsonWriter json;
  json.begin_array();
  std::set<Labels> firing;
  for (const auto& [id, incident] : open_) {
    if (firing.insert(labels_of(incident)).second) write_alert(json, incident, now + alert_lifetime, page_);
  }
  for (const auto& [labels, resolution] : resolved_) {
    if (firing.contains(labels)) continue;
    write_alert(json, resolution.incident, std::min(resolution.incident.end.value_or(now), now), page_);
  }
  return json.end_array().take();
}

}  // namespace lacuna::daemon
