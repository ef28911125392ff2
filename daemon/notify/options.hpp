#pragma once

#include <string>
#include <vector>

#include "daemon/http/client.hpp"

namespace lacuna::daemon {

struct NotifyOptions {
  std::string page_url;                   // how people reach the daemon's page
  std::vector<HttpTarget> alertmanagers;  // each instance's base URL
  std::vector<HttpTarget> webhooks;

  bool operator==(const NotifyOptions&) const = default;
};

}  // namespace lacuna::daemon
