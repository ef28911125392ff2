#pragma once

#include <string>
#include <vector>

#include "core/incident.hpp"
#include "daemon/http/client.hpp"

namespace lacuna::daemon {

struct CommandHook {
  std::vector<std::string> run;  // the program's path, and its arguments
  Labels labels;                 // that an incident must have
  Duration timeout = std::chrono::seconds(10);
  bool dry_run = false;

  bool operator==(const CommandHook&) const = default;
};

struct NotifyOptions {
  std::string page_url;                   // how people reach the daemon's page
  std::vector<HttpTarget> alertmanagers;  // each instance's base URL
  std::vector<HttpTarget> webhooks;
  std::vector<CommandHook> commands;

  bool operator==(const NotifyOptions&) const = default;
};

}  // namespace lacuna::daemon
