#pragma once

#include <fmt/core.h>

#include <csignal>
#include <string>
#include <vector>

#include "core/time.hpp"
#include "tests/support/client.hpp"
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

// Three nodes in 5-minute bins from 2024-01-01, with a few percent of noise. a -> b carries about 2000, and
// twenty times that for the hour from bin 576, 2024-01-03T00:00:00Z.
inline constexpr int flood_bin = 576;
inline constexpr int flood_trace_bins = 720;

inline std::string flood_trace(int first_bin = 0, int end_bin = flood_trace_bins) {
  std::string text = "time,origin,destination,value\n";
  for (int bin = first_bin; bin < end_bin; ++bin) {
    const std::string time = format_time(*parse_time("2024-01-01") + std::chrono::minutes(5 * bin));
    for (int pair = 0; pair < 9; ++pair) {
      const auto scrambled = std::hash<std::string>{}(fmt::format("{} {}", bin, pair));
      const bool flooded = pair == 1 && bin >= flood_bin && bin < flood_bin + 12;
      text += fmt::format("{},{},{},{}\n", time, "abc"[pair / 3], "abc"[pair % 3],
                          (pair + 1) * (970 + scrambled % 61) * (flooded ? 20 : 1));
    }
  }
  return text;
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
