#pragma once

#include <fmt/core.h>

#include <csignal>
#include <string>
#include <vector>

#include "core/time.hpp"
#include "tests/support/client.hpp"
#include "tests/support/flood_trace.hpp"
#include "tests/support/process.hpp"

namespace lacuna::test {

inline std::vector<std::string> lacuna_command(std::vector<std::string> arguments,
                                               const std::vector<std::string>& wrapper = {}) {
  arguments.insert(arguments.begin(), LACUNA_PROGRAM);
  arguments.insert(arguments.begin(), wrapper.begin(), wrapper.end());
  return arguments;
}

inline Outcome lacuna(std::vector<std::string> arguments, std::string_view input = "") {
  return run(lacuna_command(std::move(arguments)), input);
}

inline std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    lines.emplace_back(text.substr(0, end));
  }
  return lines;
}

// A running `lacuna serve` or `lacuna replay --listen`, on a port that the system chose.
class Server : public Process {
 public:
  explicit Server(std::vector<std::string> arguments, const std::vector<std::string>& environment = {},
                  const std::vector<std::string>& wrapper = {})
      : Process(lacuna_command(std::move(arguments), wrapper), "", environment) {
    const std::string announcement = "serving on http://127.0.0.1:";
    if (!says(announcement)) throw std::runtime_error("it did not start: " + errors());
    const std::string log = errors();
    port_ = std::stoi(log.substr(log.find(announcement) + announcement.size()));
  }

  std::uint16_t port() const { return port_; }
  Reply get(const std::string& target) const { return test::get(port_, target); }
  Reply post(const std::string& target, std::string_view body) const {
    return request(port_, "POST", target, body);
  }
  std::optional<double> metric(std::string_view series) const { return sample(get("/metrics").body, series); }

  bool reaches(std::string_view series, double least) const {
    return eventually([&] { return metric(series) >= least; });
  }

  int stop() {
    signal(SIGTERM);
    return wait();
  }

 private:
  std::uint16_t port_ = 0;
};

}  // namespace lacuna::test
