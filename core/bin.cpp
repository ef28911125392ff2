#include "core/bin.hpp"

#include <array>

namespace lacuna {

std::string_view name_of(TalkerKind kind) {
  constexpr std::array names{"source_address", "destination_address", "source_port", "destination_port",
                             "protocol",       "tcp_flags",           "source_as",   "input_interface"};
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace lacuna
