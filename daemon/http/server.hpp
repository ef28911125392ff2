#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include "core/time.hpp"
#include "daemon/endpoint.hpp"
#include "daemon/http/routes.hpp"

namespace lacuna::daemon {

struct HttpLimits {
  std::size_t body_bytes = std::size_t{128} << 20U;
  std::size_t all_body_bytes = std::size_t{512} << 20U;  // being received or handled at once
  std::size_t connections = 256;
  Duration idle = std::chrono::seconds(60);  // without progress on a request or a response
};

// Serves the routes on threads of its own. Requests that change something take turns on a thread
// apart, so that a large upload never delays a scrape.
class HttpServer {
 public:
  // Binds the address, or throws Error. The routes must outlive the server.
  HttpServer(const Endpoint& address, const Routes& routes, HttpLimits limits = {});
  ~HttpServer();

  void start();

  // With the port that was bound.
  Endpoint address() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::daemon
