#include "daemon/api/incident_filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "daemon/api/parameters.hpp"

namespace lacuna::daemon {
namespace {

constexpr std::uint64_t default_incidents = 1000;
constexpr std::uint64_t most_incidents = 100'000;

using IncidentTest = std::function<bool(const Incident&)>;

std::optional<std::string> choice_parameter(const Parameters& parameters, std::string_view name,
                                            const std::vector<std::string_view>& choices) {
  std::optional<std::string> word = text_parameter(parameters, name);
  if (word && std::ranges::count(choices, *word) == 0)
    throw Error(fmt::format("the parameter '{}' must be {}", name, fmt::join(choices, " or ")));
  return word;
}

template <class Values>
std::vector<std::string_view> names_of(const Values& values) {
  std::vector<std::string_view> names(values.size());
  std::ranges::transform(values, names.begin(), [](auto value) { return name_of(value); });
  return names;
}

IncidentTest has_node(std::string node) {
  return [node = std::move(node)](const Incident& incident) {
    return incident.origin == node || incident.destination == node ||
           std::ranges::any_of(incident.groups,
                               [&](const auto& hosts) { return std::ranges::count(hosts, node) > 0; });
  };
}

// "team=noc" or "team:noc", or just a name.
IncidentTest has_label(const std::string& label) {
  const std::size_t mark = label.find_first_of("=:");
  return [label, mark](const Incident& incident) {
    const auto found = incident.labels.find(label.substr(0, mark));
    return found != incident.labels.end() &&
           (mark == std::string::npos || found->second == label.substr(mark + 1));
  };
}

}  // namespace

pipeline::IncidentFilter incident_filter(const Parameters& parameters) {
  std::vector<IncidentTest> tests;
  const auto require = [&](const auto& wanted, auto property) {
    if (wanted)
      tests.emplace_back([value = *wanted, property](const Incident& incident) {
        return std::invoke(property, incident) == value;
      });
  };
  require(text_parameter(parameters, "origin"), &Incident::origin);
  require(text_parameter(parameters, "destination"), &Incident::destination);
  require(text_parameter(parameters, "address"), &Incident::address);
  require(measure_parameter(parameters), &Incident::measure);
  require(choice_parameter(parameters, "severity", names_of(severities)),
          [](const Incident& incident) { return name_of(incident.severity); });
  require(choice_parameter(parameters, "kind", names_of(incident_kinds)),
          [](const Incident& incident) { return name_of(incident.kind); });
  require(choice_parameter(parameters, "false_alarm", {"true", "false"}),
          [](const Incident& incident) { return incident.false_alarm ? "true" : "false"; });
  if (const auto node = text_parameter(parameters, "node")) tests.push_back(has_node(*node));
  if (const auto label = text_parameter(parameters, "label")) tests.push_back(has_label(*label));
  return {.from = time_parameter(parameters, "from").value_or(Timestamp::min()),
          .to = time_parameter(parameters, "to").value_or(Timestamp::max()),
          .only_open = choice_parameter(parameters, "state", {"open", "all"}) == "open",
          .limit = std::min(count_parameter(parameters, "limit").value_or(default_incidents), most_incidents),
          .matches = [tests](const Incident& incident) {
            return std::ranges::all_of(tests, [&](const IncidentTest& test) { return test(incident); });
          }};
}

}  // namespace lacuna::daemon
