#include "daemon/notify/webhook.hpp"

#include <algorithm>

#include "pipeline/format/describe.hpp"
#include "pipeline/format/incident_json.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::daemon {

std::size_t WebhookChannel::note(const Incident& incident) {
  waiting_[incident.id] = incident;
  if (waiting_.size() <= most_waiting_incidents) return 0;
  const auto oldest =
      std::ranges::find_if(waiting_, [](const auto& entry) { return entry.second.end.has_value(); });
  if (oldest == waiting_.end()) return 0;
  progress_.open.erase(oldest->first);
  waiting_.erase(oldest);
  return 1;
}

void WebhookChannel::skip(const Incident& incident) {
  progress_.newest_id = std::max(progress_.newest_id, incident.id);
}

std::optional<Notification> WebhookChannel::next(Timestamp /*now*/) {
  for (; !waiting_.empty(); waiting_.erase(waiting_.begin())) {
    const Incident& incident = waiting_.begin()->second;
    const auto told = progress_.open.find(incident.id);
    const bool is_open_there = told != progress_.open.end();
    if (is_open_there && incident.end) {
      return Notification{body("resolved", incident), [this, id = incident.id] { progress_.open.erase(id); }};
    }
    const bool is_news =
        is_open_there ? incident.severity > told->second : incident.id > progress_.newest_id || !incident.end;
    if (!is_news) continue;
    const auto on_delivered = [this, id = incident.id, severity = incident.severity] {
      progress_.open[id] = severity;
      progress_.newest_id = std::max(progress_.newest_id, id);
    };
    return Notification{body(is_open_there ? "escalated" : "firing", incident), on_delivered};
  }
  return std::nullopt;
}

std::string WebhookChannel::body(std::string_view status, const Incident& incident) const {
  return pipeline::JsonWriter()
      .begin_object()
      .member("status", status)
      .member("text", "[" + std::string(status) + "] " + pipeline::explain(incident))
      .member("url", link_to(page_, incident))
      .key("incident")
      .literal(pipeline::to_json(incident))
      .end_object()
      .take();
}

}  // namespace lacuna::daemon
