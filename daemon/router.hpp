// HTTP without the wire: requests, responses, and who may ask for what.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"

namespace lacuna::daemon {

enum class Status : unsigned {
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

  bool only_reads() const { return method == "GET" || method == "HEAD"; }
};

struct Response {
  Status status = Status::ok;
  std::string content_type = "application/json";
  std::string body;
  std::map<std::string, std::string> headers;
};

Response json_response(std::string json, Status status = Status::ok);

// {"error": cause}
Response error_response(Status status, std::string_view cause);

// Thrown by a handler to answer with this status. Any other Error is a bad request.
class HttpError : public Error {
 public:
  HttpError(Status status, const std::string& cause) : Error(cause), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

// The query's parameters and the path's {placeholders}, decoded.
using Parameters = std::map<std::string, std::string, std::less<>>;

struct Access {
  std::string token;           // if set, every request that changes something must bear it
  bool token_to_read = false;  // and so must the rest, but for open routes

  bool operator==(const Access&) const = default;
};

class Router {
 public:
  using Handler = std::function<Response(const Request&, const Parameters&)>;

  // Without a token, only a router that is served on loopback lets anything be changed.
  explicit Router(Access access = {}, bool on_loopback = true)
      : access_(std::move(access)), on_loopback_(on_loopback) {}

  // A path such as "/api/v1/incidents/{id}".
  void add(std::string method, std::string path, Handler handler);

  // A GET route that gives nothing away, and so never needs the token.
  void add_open(std::string path, Handler handler);

  // The refusal that the head of a request earns, if any, so that its body need not be read.
  std::optional<Response> screen(const Request& request) const;

  Response handle(const Request& request) const;

 private:
  struct Route {
    std::string method;
    std::string path;
    Handler handler;
    bool open = false;
  };

  const Route& admit(const Request& request, Parameters& parameters) const;
  void authorise(const Request& request, const Route& route) const;

  Access access_;
  bool on_loopback_;
  std::vector<Route> routes_;
};

}  // namespace lacuna::daemon
