#include "config/alert_keys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ingest/text/number_parser.hpp"
#include "ingest/text/units.hpp"

namespace lacuna::config {
namespace {

constexpr double largest_rate = 1e18;
constexpr std::size_t most_policies = 10'000;
constexpr std::size_t most_labels = 16;
constexpr std::size_t most_label_bytes = 256;
constexpr std::size_t most_pattern_bytes = 1024;

// Lacuna or Prometheus sets these.
constexpr std::array<std::string_view, 10> reserved_labels{
    "address", "alertname", "destination", "id", "instance", "job", "kind", "measure", "origin", "severity"};

bool is_label_name(std::string_view name) {
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
  return !name.empty() && name.size() <= most_label_bytes && name.front() > '9' && !name.starts_with("__") &&
         name.find_first_not_of(letters) == std::string_view::npos;
}

double sensitivity_of(const Value& value) {
  return value.number(0.1, 10);
}

std::string pattern_of(const Value& value) {
  std::string pattern = value.text();
  if (pattern.empty() || pattern.size() > most_pattern_bytes)
    value.fail(fmt::format("must be a name or a glob of 1 to {} bytes", most_pattern_bytes));
  return pattern;
}

}  // namespace

double rate_of(const Value& value, Measure measure) {
  if (!value.is_text()) return value.number(0, largest_rate);
  const bool is_packets = measure == Measure::packets;
  const auto parse = [&](const std::string& written) -> std::optional<double> {
    const auto [digits, unit] = text::split_unit(written);
    const std::optional<double> number = text::read_number(text::DecimalMark::point, digits);
    const std::optional<text::UnitScale> scale = text::parse_unit(unit);
    if (!number || !scale ||
        scale->base != (is_packets ? text::BaseUnit::packets_a_second : text::BaseUnit::bits_a_second))
      return std::nullopt;
    const double rate = *number * scale->factor / measure->unit.per_value;
    return rate >= 0 && rate <= largest_rate ? std::optional(rate) : std::nullopt;
  };
  return value.parsed(parse, is_packets ? R"(a rate in packets, such as "50 kpps")"
                                        : R"(a rate in bits or bytes, such as "100 Mbit/s")");
}

Labels labels_of(const Value& table) {
  Labels labels;
  table.each_member([&](const std::string& name, const Value& value) {
    if (!is_label_name(name))
      value.fail(
          "must be named with letters, digits and underscores, and begin with neither a digit nor two "
          "underscores");
    if (std::ranges::count(reserved_labels, name) > 0)
      value.fail(fmt::format("has a name that is taken; those are {}", fmt::join(reserved_labels, ", ")));
    labels[name] = value.text();
    if (labels[name].size() > most_label_bytes)
      value.fail(fmt::format("is over the limit of {} bytes", most_label_bytes));
  });
  if (labels.size() > most_labels)
    table.fail(fmt::format("has more than the limit of {} labels", most_labels));
  return labels;
}

Key alerts_keys(alerts::Options& alerts) {
  return {
      .name = "alerts",
      .keys = {{"sensitivity", [&](const Value& value) { alerts.sensitivity = sensitivity_of(value); }},
               {"min_rate", [&](const Value& value) { alerts.min_rate = rate_of(value, Measure::bytes); }},
               {"min_packet_rate",
                [&](const Value& value) { alerts.min_packet_rate = rate_of(value, Measure::packets); }}}};
}

Key policy_keys(std::vector<alerts::Policy>& policies) {
  const auto begin = [&](const Value& table) {
    if (policies.size() == most_policies)
      table.fail(fmt::format("occurs more than the limit of {} times", most_policies));
    policies.emplace_back();
  };
  return {
      "policy",
      begin,
      {{"origin", [&](const Value& value) { policies.back().origin = pattern_of(value); }},
       {"destination", [&](const Value& value) { policies.back().destination = pattern_of(value); }},
       {"node", [&](const Value& value) { policies.back().node = pattern_of(value); }},
       {"sensitivity", [&](const Value& value) { policies.back().sensitivity = sensitivity_of(value); }},
       {"min_rate", [&](const Value& value) { policies.back().min_rate = rate_of(value, Measure::bytes); }},
       {"min_packet_rate",
        [&](const Value& value) { policies.back().min_packet_rate = rate_of(value, Measure::packets); }},
       {"labels", [&](const Value& value) { policies.back().labels = labels_of(value); }},
       {"watch", [&](const Value& value) { policies.back().watch = value.boolean(); }},
       {"habits", [&](const Value& value) { policies.back().habits = value.boolean(); }}}};
}

}  // namespace lacuna::config
