#pragma once

#include <string>
#include <vector>

#include "daemon/notify/poster.hpp"

namespace lacuna::daemon {

struct NotifyOptions {
  std::string page_url;               // how people reach the daemon's page
  std::vector<Target> alertmanagers;  // each instance's base URL
  std::vector<Target> webhooks;

  bool operator==(const NotifyOptions&) const = default;
};

}  // namespace lacuna::daemon
