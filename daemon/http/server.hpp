#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/time.hpp"
#include "daemon/endpoint.hpp"
#include "daemon/http/routes.hpp"

namespace lacuna::daemon {

struct HttpLimits {
  std::size_t body_bytes = std::size_t{128} << 20U;
  std::size_t all_body_bytes = std::size_t{512} << 20U;    // being received or handled at once
  std::size_t all_answer_bytes = std::size_t{256} << 20U;  // being sent at once; past it, reads are refused
  // The lanes together hold fewer requests than there may be connections, so a newcomer always finds one to
  // take the place of.
  std::size_t connections = 512;
  std::size_t waiting_reads = 64;  // and as many scrapes
  std::size_t waiting_changes = 256;
  // A client has this long to send a request's head, to send its body, and to take the answer. The bytes that
  // it moves win time back at the rate below, up to this much again.
  Duration patience = std::chrono::seconds(60);
  std::size_t least_bytes_per_second = 8000;
};

// Requests that got no proper answer, by cause.
struct HttpDrops {
  std::atomic<std::uint64_t> too_slow = 0;   // the client missed its deadline
  std::atomic<std::uint64_t> displaced = 0;  // its connection made room for a new one
  std::atomic<std::uint64_t> busy = 0;       // refused at a limit
  std::atomic<std::uint64_t> abandoned = 0;  // the client left before its turn
};

// Serves the routes on threads of its own. Each lane has its own threads, so neither a large upload nor a
// long query delays a scrape or a health check.
class HttpServer {
 public:
  // Binds the address, or throws Error. The routes must outlive the server.
  HttpServer(const Endpoint& address, const Routes& routes, HttpLimits limits = {});
  ~HttpServer();

  void start();

  // With the port that was bound.
  Endpoint address() const;

  const HttpDrops& drops() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::daemon
