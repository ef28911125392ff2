#include "daemon/notify/webhook.hpp"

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
