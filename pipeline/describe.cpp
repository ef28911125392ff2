#include "pipeline/describe.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace lacuna::pipeline {

std::string format_rate(double rate, Measure measure) {
  constexpr std::array prefixes{"", "k", "M", "G", "T", "P"};
  if (measure == Measure::bytes) rate *= 8;
  std::size_t prefix = 0;
  for (; std::abs(rate) >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) rate /= 1000;
  if (measure == Measure::bytes) return fmt::format("{:.3g} {}bit/s", rate, prefixes.at(prefix));
  return fmt::format("{:.3g}{}{}", rate, prefixes.at(prefix),
                     measure == Measure::packets ? " packets/s" : "");
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    result += code < ' ' || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return result;
}

std::string describe_scope(const Incident& incident) {
  return printable(incident.origin) + " -> " + printable(incident.destination);
}

std::string describe(const Incident& incident) {
  return fmt::format("{} {} on {}: {}, expected {}", name_of(incident.severity), name_of(incident.kind),
                     describe_scope(incident), format_rate(incident.observed, incident.measure),
                     format_rate(incident.expected, incident.measure));
}

}  // namespace lacuna::pipeline
