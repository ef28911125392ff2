#include "daemon/api/parameters.hpp"

#include <fmt/core.h>

#include <charconv>

#include "core/measure_registry.hpp"

namespace lacuna::daemon {
namespace {

template <class Parse>
auto parsed(const Parameters& parameters, std::string_view name, const Parse& parse, std::string_view form) {
  const auto text = text_parameter(parameters, name);
  const auto value = text ? parse(*text) : std::nullopt;
  if (text && !value) throw Error(fmt::format("the parameter '{}' must be {}", name, form));
  return value;
}

std::optional<std::uint64_t> parse_count(std::string_view text) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return count;
}

}  // namespace

std::optional<std::string> text_parameter(const Parameters& parameters, std::string_view name) {
  const auto found = parameters.find(name);
  if (found == parameters.end()) return std::nullopt;
  return found->second;
}

std::optional<Timestamp> time_parameter(const Parameters& parameters, std::string_view name) {
  return parsed(parameters, name, parse_time, "a time, such as 2025-03-01T22:00:00Z (write a + as %2B)");
}

std::optional<std::uint64_t> count_parameter(const Parameters& parameters, std::string_view name) {
  return parsed(parameters, name, parse_count, "a whole number");
}

std::optional<Measure> measure_parameter(const Parameters& parameters) {
  return parsed(parameters, "measure", parse_measure, measure_names());
}

std::uint64_t id_parameter(const Parameters& parameters) {
  return count_parameter(parameters, "id").value_or(0);
}

}  // namespace lacuna::daemon
