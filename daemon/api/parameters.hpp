// A request's parameters, typed. What is malformed throws an Error that names the parameter.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/bin.hpp"
#include "core/time.hpp"
#include "daemon/http/routes.hpp"

namespace lacuna::daemon {

std::optional<std::string> text_parameter(const Parameters& parameters, std::string_view name);
std::optional<Timestamp> time_parameter(const Parameters& parameters, std::string_view name);
std::optional<std::uint64_t> count_parameter(const Parameters& parameters, std::string_view name);
std::optional<Measure> measure_parameter(const Parameters& parameters);

// The {id} of a route's path.
std::uint64_t id_parameter(const Parameters& parameters);

}  // namespace lacuna::daemon
