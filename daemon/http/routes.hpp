// Requests, responses, their handlers and who may call them. The sockets are in server.hpp.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/error.hpp"
#include "daemon/endpoint.hpp"

namespace lacuna::daemon {

enum class HttpStatus : unsigned {
  ok = 200,
  created = 201,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  conflict = 409,
  payload_too_large = 413,
  internal_error = 500,
  unavailable = 503,
};

struct Request {
  std::string method;
  std::string target;  // path and query, as sent
  std::string host;
  std::string origin;
  std::string authorization;
  std::string body;
  Endpoint listener;       // where it came in
  bool is_scrape = false;  // it has the marks of Prometheus, which no browser can imitate

  bool only_reads() const { return method == "GET" || method == "HEAD"; }
};

struct Response {
  HttpStatus status = HttpStatus::ok;
  std::string content_type = "application/json";
  std::string body;
  std::map<std::string, std::string> headers;
};

Response json_response(std::string json, HttpStatus status = HttpStatus::ok);

// {"error": cause}
Response error_response(HttpStatus status, std::string_view cause);

// Thrown by a handler to answer with this status. Any other Error is a bad request.
class HttpError : public Error {
 public:
  HttpError(HttpStatus status, const std::string& cause) : Error(cause), status_(status) {}
  HttpStatus status() const { return status_; }

 private:
  HttpStatus status_;
};

// The query's parameters and the path's {placeholders}, decoded.
using Parameters = std::map<std::string, std::string, std::less<>>;

struct Access {
  std::string token;            // if set, every request that changes something must bear it
  bool token_to_read = false;   // and so must the rest, but for open routes
  std::set<std::string> hosts;  // further names under which a daemon on loopback may be read, in lower case

  bool operator==(const Access&) const = default;
};

// Requests wait only for those of their own lane.
enum class Lane : std::uint8_t { immediate, scrape, read, change };

class Routes {
 public:
  using Handler = std::function<Response(const Request&, const Parameters&)>;

  // Without a token, nothing can be changed unless the routes are served on loopback.
  explicit Routes(Access access = {}, bool on_loopback = true)
      : access_(std::move(access)), on_loopback_(on_loopback) {}

  // A path such as "/api/v1/incidents/{id}".
  void add(std::string method, std::string path, Handler handler);

  // A GET route that gives nothing away, and so never needs the token. It must take no time and wait for
  // nothing, since it is answered at once.
  void add_open(std::string path, Handler handler);

  // GET /metrics.
  void add_scrape(Handler handler);

  // Judges a request by its head alone, so that the body of one that is refused need not be read.
  std::variant<Lane, Response> admit(const Request& request) const;

  Response handle(const Request& request) const;

 private:
  struct Route {
    std::string method;
    std::string path;
    Handler handler;
    Lane lane;
  };

  const Route& find_route(const Request& request, Parameters& parameters) const;
  void authorise(const Request& request, const Route& route) const;

  Access access_;
  bool on_loopback_;
  std::vector<Route> routes_;
};

}  // namespace lacuna::daemon
