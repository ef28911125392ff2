// Talks to servers that a test started on 127.0.0.1.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lacuna::test {

struct Reply {
  long status = 0;  // 0 if no answer came
  std::string content_type;
  std::string body;
};

Reply request(std::uint16_t port, const std::string& method, const std::string& target,
              std::string_view body = "", const std::vector<std::string>& headers = {});

inline Reply get(std::uint16_t port, const std::string& target) {
  return request(port, "GET", target);
}

// The value of a series, named in full with its labels, in Prometheus's text format.
std::optional<double> sample(std::string_view exposition, std::string_view series);

// A bare TCP connection, for clients that misbehave.
class Connection {
 public:
  explicit Connection(std::uint16_t port);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void send(std::string_view bytes) const;
  std::string read_until_closed() const;

 private:
  int socket_;
};

}  // namespace lacuna::test
