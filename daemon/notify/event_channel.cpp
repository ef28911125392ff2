#include "daemon/notify/event_channel.hpp"

#include <algorithm>

namespace lacuna::daemon {

std::size_t EventChannel::note(const Incident& incident) {
  waiting_[incident.id] = incident;
  if (waiting_.size() <= most_waiting_incidents) return 0;
  const auto oldest =
      std::ranges::find_if(waiting_, [](const auto& entry) { return entry.second.end.has_value(); });
  if (oldest == waiting_.end()) return 0;
  give_up(oldest->first);
  waiting_.erase(oldest);
  return 1;
}

std::optional<Notification> EventChannel::next(Timestamp now) {
  for (; !waiting_.empty(); waiting_.erase(waiting_.begin())) {
    const Incident& incident = waiting_.begin()->second;
    const auto told = progress().open.find(incident.id);
    const bool is_open_there = told != progress().open.end();
    if (is_open_there && incident.end)
      return Notification{body("resolved", incident), [this, id = incident.id] { mark_ended(id); },
                          "resolved"};
    if (is_open_there ? incident.severity <= told->second.severity : is_settled(incident)) continue;
    const std::string status = is_open_there ? "escalated" : "firing";
    if (tells(status, incident)) {
      return Notification{
          body(status, incident),
          [this, now, id = incident.id, severity = incident.severity] { mark_open(id, {severity, now}); },
          status};
    }
    skip(incident);
  }
  return std::nullopt;
}

}  // namespace lacuna::daemon
