#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/time.hpp"

namespace lacuna::daemon {

struct HttpTarget {
  std::string url;
  std::string token;                  // sent as a bearer token, if set
  std::filesystem::path ca_file;      // empty: the system's authorities
  std::filesystem::path certificate;  // ours, for a server that asks for one
  std::filesystem::path key;
  Duration timeout = std::chrono::seconds(10);
  std::string user;  // for basic authentication, if set
  std::string password;
  std::vector<std::string> headers;  // each passes is_header

  bool operator==(const HttpTarget&) const = default;
};

inline constexpr std::string_view header_form = R"(one line of ASCII of up to 8 KiB, as in "Name: value")";
bool is_header(std::string_view line);

struct HttpReply {
  long status = 0;  // 0 if no whole answer came
  std::string body;
  std::optional<Timestamp> date;  // by the server's clock
  Duration retry_after{};         // as the server asked
  std::string failure;            // why none came
  bool timed_out = false;
  bool is_too_large = false;
};

struct PostResult {
  enum class Kind : std::uint8_t { delivered, try_again, refused } kind = Kind::delivered;
  std::string cause;
  Duration retry_after{};  // as the receiver asked
};

// Talks to one target, keeping the connection between requests. A request gives up at the timeout, or soon
// after a stop is requested. For one thread at a time.
class HttpClient {
 public:
  explicit HttpClient(const HttpTarget& target);
  ~HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  // Posts JSON, and ignores the body of the answer.
  PostResult post(const std::string& body, std::stop_token stop);

  // Parameters that are too long for a URL are posted as a form instead.
  HttpReply get(const std::vector<std::pair<std::string, std::string>>& parameters, std::size_t most_bytes,
                std::stop_token stop);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::daemon
