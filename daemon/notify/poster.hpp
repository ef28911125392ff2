#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "core/time.hpp"

namespace lacuna::daemon {

struct Target {
  std::string url;
  std::string token;                  // sent as a bearer token, if set
  std::filesystem::path ca_file;      // empty: the system's authorities
  std::filesystem::path certificate;  // ours, for a server that asks for one
  std::filesystem::path key;
  Duration timeout = std::chrono::seconds(10);

  bool operator==(const Target&) const = default;
};

// "host:port" of an http or https URL: the part that is safe to log, since paths often hold secrets.
// Empty for any other text.
std::optional<std::string> host_of(const std::string& url);

struct PostResult {
  enum class Kind : std::uint8_t { delivered, try_again, refused } kind = Kind::delivered;
  std::string cause;
};

// Posts JSON to one target, keeping the connection between messages. For one thread at a time.
class Poster {
 public:
  explicit Poster(const Target& target);
  ~Poster();
  Poster(const Poster&) = delete;
  Poster& operator=(const Poster&) = delete;

  // Gives up at the timeout, or soon after a stop is requested.
  PostResult post(const std::string& body, std::stop_token stop);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::daemon
