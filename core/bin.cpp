#include "core/bin.hpp"

#include <array>

namespace lacuna {

std::string_view name_of(Measure measure) {
  constexpr std::array names{"value", "bytes", "packets"};
  return names.at(static_cast<std::size_t>(measure));
}

std::optional<Measure> parse_measure(std::string_view name) {
  for (const Measure measure : {Measure::value, Measure::bytes, Measure::packets}) {
    if (name == name_of(measure)) return measure;
  }
  return std::nullopt;
}

std::string_view name_of(TalkerKind kind) {
  constexpr std::array names{
      "source_address", "destination_address", "source_port", "destination_port", "protocol", "tcp_flags"};
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace lacuna
