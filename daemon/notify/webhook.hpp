#pragma once

#include <map>
#include <string>

#include "daemon/notify/channel.hpp"

namespace lacuna::daemon {

// One message when an incident fires, one if it turns critical, and one when it ends; oldest first.
class WebhookChannel : public Channel {
 public:
  WebhookChannel(std::string page, Progress progress)
      : Channel(std::move(progress)), page_(std::move(page)) {}

  std::size_t note(const Incident& incident) override;
  std::optional<Notification> next(Timestamp now) override;

 private:
  std::string body(std::string_view status, const Incident& incident) const;

  std::string page_;
  std::map<std::uint64_t, Incident> waiting_;
};

}  // namespace lacuna::daemon
