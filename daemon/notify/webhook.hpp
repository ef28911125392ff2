#pragma once

#include <map>
#include <string>

#include "daemon/notify/channel.hpp"

namespace lacuna::daemon {

// What a webhook has been told. It is saved, so that a restart neither repeats news nor loses it.
struct WebhookMemory {
  std::uint64_t newest_id = 0;             // every incident up to this one has been announced
  std::map<std::uint64_t, Severity> open;  // those whose end has not been

  bool operator==(const WebhookMemory&) const = default;
};

// One message when an incident fires, one if it turns critical, and one when it ends; oldest first.
class WebhookChannel : public Channel {
 public:
  WebhookChannel(std::string page, WebhookMemory memory)
      : page_(std::move(page)), memory_(std::move(memory)) {}

  std::size_t note(const Incident& incident) override;
  void pass_over(const Incident& incident) override;
  std::optional<Message> next(Timestamp now) override;

  const WebhookMemory& memory() const { return memory_; }

 private:
  std::string body(std::string_view status, const Incident& incident) const;

  std::string page_;
  WebhookMemory memory_;
  std::map<std::uint64_t, Incident> waiting_;
};

}  // namespace lacuna::daemon
