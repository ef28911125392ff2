#include "pipeline/format/describe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <span>
#include <utility>

namespace lacuna::pipeline {
namespace {

// Three digits, an SI prefix and the unit.
std::string format_amount(double value, const Unit& unit) {
  constexpr std::array prefixes{"", "k", "M", "G", "T", "P", "E"};
  double amount = value * unit.per_value;
  if (!unit.takes_prefix)
    return fmt::format(fmt::runtime(std::abs(amount) < 999.5 ? "{:.3g}{}{}" : "{:.0f}{}{}"), amount,
                       unit.word.empty() || unit.word == "%" ? "" : " ", unit.word);
  std::size_t prefix = 0;
  for (; std::abs(amount) >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) amount /= 1000;
  if (!unit.symbol.empty()) return fmt::format("{:.3g} {}{}", amount, prefixes.at(prefix), unit.symbol);
  return fmt::format("{:.3g}{}{}{}", amount, prefixes.at(prefix), unit.word.empty() ? "" : " ", unit.word);
}

std::string describe_group(std::span<const std::string> hosts, std::size_t most_named) {
  std::string text;
  for (const std::string& host : hosts.first(std::min(hosts.size(), most_named)))
    text += (text.empty() ? "" : ", ") + printable(host);
  return hosts.size() > most_named ? fmt::format("{} and {} more", text, hosts.size() - most_named) : text;
}

// As "latency up by 30 ms at host a: 42 ms, expected 12 ms".
std::string describe_fault(const Incident& incident) {
  constexpr std::size_t most_named = 3;
  const Measure measure = incident.measure;
  const double added = incident.observed - incident.expected;
  std::string place = "on " + describe_scope(incident);
  if (incident.kind == IncidentKind::network_wide) place = "across the network";
  if (incident.kind == IncidentKind::host)
    place = "at host " + printable(incident.origin == any_node_name ? incident.destination : incident.origin);
  if (incident.kind == IncidentKind::between_groups)
    place = fmt::format("between ({}) and ({})", describe_group(incident.groups[0], most_named),
                        describe_group(incident.groups[1], most_named));
  return fmt::format("{} up by {} {}: {}, expected {}", measure->name,
                     measure->kind == MeasureKind::ratio
                         ? fmt::format("{:.3g} points", added * measure->unit.per_value)
                         : format_rate(added, measure),
                     place, format_rate(incident.observed, measure), format_rate(incident.expected, measure));
}

}  // namespace

std::string format_rate(double rate, Measure measure) {
  return format_amount(rate, measure->unit);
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
  if (incident.kind == IncidentKind::between_groups)
    return describe_group(incident.groups[0], 1) + " <-> " + describe_group(incident.groups[1], 1);
  const std::string address = incident.address.empty() ? "" : " (" + printable(incident.address) + ")";
  return printable(incident.origin) + " -> " + printable(incident.destination) + address;
}

std::string describe(const Incident& incident) {
  if (incident.kind == IncidentKind::silence) {
    return fmt::format("{} silence on {}: nothing is reported, expected {}", name_of(incident.severity),
                       describe_scope(incident), format_rate(incident.expected, incident.measure));
  }
  if (incident.measure->kind != MeasureKind::traffic)
    return fmt::format("{}: {}", name_of(incident.severity), describe_fault(incident));
  return fmt::format("{} {} on {}: {}, expected {}", name_of(incident.severity), name_of(incident.kind),
                     describe_scope(incident), format_rate(incident.observed, incident.measure),
                     format_rate(incident.expected, incident.measure));
}

std::string explain(const Incident& incident) {
  constexpr std::size_t most_pairs = 5;
  const auto rate = [&](double value) { return format_rate(value, incident.measure); };
  std::string text =
      fmt::format("Incident {}, {}.\nBegan {}{}. ", incident.id, describe(incident),
                  format_time(incident.start), incident.end ? ", ended " + format_time(*incident.end) : "");
  text += fmt::format("Score {:.1f}", incident.score);
  if (incident.measure->kind == MeasureKind::traffic && incident.kind != IncidentKind::silence) {
    text += fmt::format("; {} {}; {:.0f}% of the traffic was estimated",
                        incident.excess < 0 ? "short by" : "in excess by",
                        format_amount(std::abs(incident.excess), incident.measure->volume_unit),
                        100 * incident.estimated_share);
  }
  text += '.';
  if (incident.recurring)
    text +=
        "\nIt came at this time on another day too, so from now on its like is a habit, and raises nothing.";
  std::string_view separator = "\nSuspects: ";
  for (const Suspect& suspect : incident.suspects) {
    text += fmt::format("{}{} {} ({:.0f}%)", std::exchange(separator, ", "), name_of(suspect.kind),
                        printable(suspect.name), 100 * suspect.score);
  }
  if (incident.pair_count > 1) {
    text += fmt::format("\nPairs involved: {}. The worst:", incident.pair_count);
    for (const IncidentPair& pair : incident.pairs | std::views::take(most_pairs)) {
      text += fmt::format("\n- {} -> {}: {}, expected {}", printable(pair.origin),
                          printable(pair.destination), rate(pair.observed), rate(pair.expected));
    }
  }
  if (!incident.talkers.empty()) text += "\nTop talkers:";
  for (const Talker& talker : incident.talkers) {
    text += fmt::format("\n- {} {}: {}, {}", name_of(talker.kind), printable(talker.label),
                        format_rate(talker.bytes_per_second, Measure::bytes),
                        format_rate(talker.packets_per_second, Measure::packets));
  }
  return text;
}

}  // namespace lacuna::pipeline
