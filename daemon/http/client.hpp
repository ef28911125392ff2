#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include "core/time.hpp"

namespace lacuna::daemon {

struct HttpTarget {
  std::string url;
  std::string token;                  // sent as a bearer token, if set
  std::filesystem::path ca_file;      // empty: the system's authorities
  std::filesystem::path certificate;  // ours, for a server that asks for one
  std::filesystem::path key;
  Duration timeout = std::chrono::seconds(10);

  bool operator==(const HttpTarget&) const = default;
};

struct PostResult {
  enum class Kind : std::uint8_t { delivered, try_again, refused } kind = Kind::delivered;
  std::string cause;
  Duration retry_after{};  // as the receiver asked
};

// Posts JSON to one target, keeping the connection between messages. For one thread at a time.
class HttpClient {
 public:
  explicit HttpClient(const HttpTarget& target);
  ~HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  // Gives up at the timeout, or soon after a stop is requested.
  PostResult post(const std::string& body, std::stop_token stop);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::daemon
