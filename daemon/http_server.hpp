#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include "core/time.hpp"
#include "daemon/address.hpp"
#include "daemon/router.hpp"

namespace lacuna::daemon {

struct HttpLimits {
  std::size_t body_bytes = std::size_t{128} << 20U;
  std::size_t all_body_bytes = std::size_t{512} << 20U;  // being received or handled at once
  std::size_t connections = 256;
  Duration idle = std::chrono::seconds(60);  // without progress on a request or a response
};

// Serves a router's routes on threads of its own. Requests that change something take turns on a thread
// apart, so that a large upload never delays a scrape.
class HttpServer {
 public:
  // Binds the address, or throws Error. The router must outlive the server.
  HttpServer(const Address& address, const Router& router, HttpLimits limits = {});
  ~HttpServer();

  void start();

  // With the port that was bound.
  Address address() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::daemon
