// Runs a program at an incident's start and at its end.
#pragma once

#include <stop_token>
#include <string>
#include <utility>

#include "daemon/notify/event_channel.hpp"
#include "daemon/notify/options.hpp"

namespace lacuna::daemon {

class CommandChannel final : public EventChannel {
 public:
  CommandChannel(Labels labels, Progress progress)
      : EventChannel(std::move(progress)), labels_(std::move(labels)) {}

 private:
  bool tells(std::string_view status, const Incident& incident) const override;
  std::string body(std::string_view status, const Incident& incident) const override;

  Labels labels_;
};

// The program gets the body on its standard input, and the status as LACUNA_STATUS. At the time limit or a
// stop, it is killed with all that it has started. One that keeps failing is given up, so that later
// incidents get their turn.
class CommandRunner {
 public:
  static constexpr int most_attempts = 3;

  explicit CommandRunner(CommandHook hook) : hook_(std::move(hook)) {}

  PostResult operator()(const Notification& notification, const std::stop_token& stop);

 private:
  CommandHook hook_;
  int failures_ = 0;  // in a row
};

}  // namespace lacuna::daemon
