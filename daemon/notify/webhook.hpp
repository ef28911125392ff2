#pragma once

#include <string>

#include "daemon/notify/event_channel.hpp"

namespace lacuna::daemon {

class WebhookChannel final : public EventChannel {
 public:
  WebhookChannel(std::string page, Progress progress)
      : EventChannel(std::move(progress)), page_(std::move(page)) {}

 private:
  std::string body(std::string_view status, const Incident& incident) const override;

  std::string page_;
};

}  // namespace lacuna::daemon
