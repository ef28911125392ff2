#include "daemon/http/routes.hpp"

#include <algorithm>

#include "daemon/http/hosts.hpp"
#include "daemon/http/url.hpp"
#include "ingest/text/unicode.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::daemon {
namespace {

// Takes the text up to the separator, and the separator, off the front.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

std::string decoded(std::string_view text) {
  const auto result = url_decoded(text);
  if (!result) {
    throw HttpError(HttpStatus::bad_request, "a % in the address is not followed by two hexadecimal digits");
  }
  if (!text::is_utf8(*result)) throw HttpError(HttpStatus::bad_request, "the address is not in UTF-8");
  return *result;
}

std::optional<Parameters> match(std::string_view pattern, std::string_view path) {
  Parameters placeholders;
  while (!pattern.empty() || !path.empty()) {
    const std::string_view wanted = take_until(pattern, '/');
    const std::string_view given = take_until(path, '/');
    if (wanted.starts_with('{') && !given.empty()) {
      placeholders.emplace(wanted.substr(1, wanted.size() - 2), decoded(given));
    } else if (wanted != given) {
      return std::nullopt;
    }
  }
  return placeholders;
}

// The time taken does not tell how much of a guess was right.
bool equals_in_constant_time(std::string_view guess, std::string_view secret) {
  std::size_t difference = guess.size() ^ secret.size();
  for (std::size_t at = 0; at < guess.size(); ++at) {
    difference |= static_cast<unsigned char>(guess[at] ^ secret[at % secret.size()]);
  }
  return difference == 0;
}

// Another site's name can be made to point at loopback, so a name other than localhost proves nothing.
bool is_our_own_page(const Request& request) {
  const auto host = parse_endpoint(request.host);
  return host && host->is_loopback() && request.origin.ends_with("://" + request.host);
}

}  // namespace

Response json_response(std::string json, HttpStatus status) {
  return {.status = status, .body = std::move(json) + '\n'};
}

Response error_response(HttpStatus status, std::string_view cause) {
  Response response =
      json_response(pipeline::JsonWriter().begin_object().member("error", cause).end_object().take(), status);
  if (status == HttpStatus::unauthorized) response.headers["WWW-Authenticate"] = "Bearer";
  if (status == HttpStatus::unavailable) response.headers["Retry-After"] = "1";
  return response;
}

void Routes::add(std::string method, std::string path, Handler handler) {
  const Lane lane = method == "GET" ? Lane::read : Lane::change;
  routes_.push_back({std::move(method), std::move(path), std::move(handler), lane});
}

void Routes::add_open(std::string path, Handler handler) {
  routes_.push_back({"GET", std::move(path), std::move(handler), Lane::immediate});
}

void Routes::add_scrape(Handler handler) {
  routes_.push_back({"GET", "/metrics", std::move(handler), Lane::scrape});
}

std::variant<Lane, Response> Routes::admit(const Request& request) const {
  try {
    Parameters parameters;
    return find_route(request, parameters).lane;
  } catch (const HttpError& error) {
    return error_response(error.status(), error.what());
  }
}

Response Routes::handle(const Request& request) const {
  try {
    Parameters parameters;
    const Route& route = find_route(request, parameters);
    return route.handler(request, parameters);
  } catch (const HttpError& error) {
    return error_response(error.status(), error.what());
  } catch (const Error& error) {
    return error_response(HttpStatus::bad_request, error.what());
  } catch (const std::exception& error) {
    return error_response(HttpStatus::internal_error, error.what());
  }
}

const Routes::Route& Routes::find_route(const Request& request, Parameters& parameters) const {
  std::string_view query = request.target;
  const std::string_view path = take_until(query, '?');
  std::string allowed;
  for (const Route& route : routes_) {
    auto placeholders = match(route.path, path);
    if (!placeholders) continue;
    if (route.method != (request.only_reads() ? "GET" : request.method)) {
      allowed += (allowed.empty() ? "" : " and ") + route.method;
      continue;
    }
    authorise(request, route);
    parameters = std::move(*placeholders);
    while (!query.empty()) {
      std::string_view value = take_until(query, '&');
      const std::string_view name = take_until(value, '=');
      parameters.emplace(decoded(name), decoded(value));
    }
    return route;
  }
  if (allowed.empty()) throw HttpError(HttpStatus::not_found, "there is no such route");
  throw HttpError(HttpStatus::method_not_allowed, "this route takes only " + allowed);
}

void Routes::authorise(const Request& request, const Route& route) const {
  const bool has_token = !access_.token.empty();
  if (route.lane == Lane::immediate ||
      (has_token && equals_in_constant_time(request.authorization, "Bearer " + access_.token)))
    return;
  if (request.only_reads() && !access_.token_to_read) {
    if (request.is_scrape || !may_be_rebound(request.host, request.listener, access_.hosts)) return;
    throw HttpError(HttpStatus::forbidden,
                    "this name may be another site's; if it is meant to lead here, add it to listen.hosts");
  }
  if (has_token) {
    throw HttpError(HttpStatus::unauthorized, "this route needs the header 'Authorization: Bearer TOKEN'");
  }
  if (!on_loopback_) {
    throw HttpError(HttpStatus::unauthorized,
                    "HTTP is not on loopback, so changes need a token: set listen.token_file");
  }
  // With no token, any page open in a browser on this machine could otherwise post to us.
  if (!request.origin.empty() && !is_our_own_page(request)) {
    throw HttpError(HttpStatus::forbidden, "requests from another site's page are refused");
  }
}

}  // namespace lacuna::daemon
