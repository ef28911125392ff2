#include "daemon/notify/webhook.hpp"

#include <algorithm>

#include "pipeline/format/describe.hpp"
#include "pipeline/format/incident_json.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::daemon {
namespace {

// Chat services take `text` as markup, in which a node's name could call a whole channel or disguise a link.
// Slack's forms begin with '<'. Those of Mattermost, Discord and the like are @name and [text](address),
// which a space of no width breaks without changing how they look.
std::string without_chat_markup(std::string_view text) {
  constexpr std::string_view zero_width_space = "\u200b";
  std::string plain;
  for (const char letter : text) {
    if (letter == '(' && plain.ends_with(']')) plain += zero_width_space;
    if (letter == '<' || letter == '&') {
      plain += letter == '<' ? "&lt;" : "&amp;";
    } else {
      plain += letter;
    }
    if (letter == '@') plain += zero_width_space;
  }
  return plain;
}

}  // namespace

std::size_t WebhookChannel::note(const Incident& incident) {
  waiting_[incident.id] = incident;
  if (waiting_.size() <= most_waiting_incidents) return 0;
  const auto oldest =
      std::ranges::find_if(waiting_, [](const auto& entry) { return entry.second.end.has_value(); });
  if (oldest == waiting_.end()) return 0;
  give_up(oldest->first);
  waiting_.erase(oldest);
  return 1;
}

std::optional<Notification> WebhookChannel::next(Timestamp now) {
  for (; !waiting_.empty(); waiting_.erase(waiting_.begin())) {
    const Incident& incident = waiting_.begin()->second;
    const auto told = progress().open.find(incident.id);
    const bool is_open_there = told != progress().open.end();
    if (is_open_there && incident.end) {
      return Notification{body("resolved", incident), [this, id = incident.id] { mark_ended(id); }};
    }
    if (is_open_there ? incident.severity <= told->second.severity : is_settled(incident)) continue;
    return Notification{
        body(is_open_there ? "escalated" : "firing", incident),
        [this, now, id = incident.id, severity = incident.severity] { mark_open(id, {severity, now}); }};
  }
  return std::nullopt;
}

std::string WebhookChannel::body(std::string_view status, const Incident& incident) const {
  return pipeline::JsonWriter()
      .begin_object()
      .member("status", status)
      .member("text", "[" + std::string(status) + "] " + without_chat_markup(pipeline::explain(incident)))
      .member("url", link_to(page_, incident))
      .key("incident")
      .literal(pipeline::to_json(incident))
      .end_object()
      .take();
}

}  // namespace lacuna::daemon
