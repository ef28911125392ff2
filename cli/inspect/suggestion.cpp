#include "cli/inspect/suggestion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/error.hpp"
#include "ingest/mapping/automatic.hpp"
#include "ingest/mapping/description_pattern.hpp"

namespace lacuna::cli {
namespace {

constexpr std::size_t suggested_nodes = 20;

// What operators begin their descriptions with. The name runs up to the first bracket.
constexpr std::array<std::string_view, 3> edge_expressions{"^(transit|upstream) *[:-] *([^[({<]+)",
                                                           "^(peer|peering|pni|ixp?) *[:-] *([^[({<]+)",
                                                           "^(cust|customer) *[:-] *([^[({<]+)"};
constexpr std::array<std::string_view, 3> edge_nodes{"transit-$2", "peer-$2", "customer-$2"};
constexpr std::string_view core_expression = "^(core|backbone|bb|internal|infra)([^a-z]|$)";

// One exporter's feeds together.
struct SurveyedExporter {
  std::set<std::string_view> protocols;
  std::uint64_t flows = 0;
  std::uint64_t with_no_rate = 0;
  double least_rate = 0;
  double most_rate = 0;
  std::map<std::uint32_t, InterfaceSurvey> interfaces;
};

using SurveyedExporters = std::map<wire::Address, SurveyedExporter>;

SurveyedExporters by_exporter(const ExportSurvey& survey) {
  SurveyedExporters exporters;
  for (const FeedSurvey& feed : survey.feeds) {
    if (feed.flows == 0 || feed.health.feed.exporter.is_unspecified()) continue;
    SurveyedExporter& own = exporters[feed.health.feed.exporter];
    own.protocols.insert(name_of(feed.health.feed.protocol));
    own.least_rate = own.flows == 0 ? feed.least_rate : std::min(own.least_rate, feed.least_rate);
    own.most_rate = std::max(own.most_rate, feed.most_rate);
    own.flows += feed.flows;
    own.with_no_rate += feed.with_no_rate;
    for (const auto& [index, interface] : feed.interfaces) {
      InterfaceSurvey& sum = own.interfaces
                                 .try_emplace(index, InterfaceSurvey{.name = interface.name,
                                                                     .description = interface.description})
                                 .first->second;
      sum.bytes_in += interface.bytes_in;
      sum.bytes_out += interface.bytes_out;
      for (const auto& [hop, bytes] : interface.next_hops) sum.next_hops[hop] += bytes;
    }
  }
  return exporters;
}

// Why an interface seems to lead to another router of the network. Empty if it seems to be an edge.
std::string_view why_inner(const InterfaceSurvey& interface, const SurveyedExporters& exporters) {
  static const mapping::DescriptionPattern core{std::string(core_expression), "core"};
  if (core.node_of(interface.description)) return "by its description";
  double to_exporters = 0;
  for (const auto& [hop, bytes] : interface.next_hops) to_exporters += exporters.contains(hop) ? bytes : 0;
  return 2 * to_exporters > interface.bytes_out ? "since its next hop is an exporter" : "";
}

std::string sampling_lines(const SurveyedExporter& exporter) {
  if (exporter.with_no_rate == exporter.flows) {
    return "# It announced no sampling rate, so its flows count as they are. If it samples, give its "
           "rate:\n#default_sampling_rate = 1000\n";
  }
  if (exporter.with_no_rate > 0)
    return fmt::format(
        "# Some of its flows came before it announced its sampling rate.\ndefault_sampling_rate = {}\n",
        exporter.most_rate);
  return exporter.least_rate == exporter.most_rate
             ? fmt::format("# It announces a sampling rate of 1 in {}.\n", exporter.most_rate)
             : fmt::format("# It announces sampling rates from 1 in {} to 1 in {}.\n", exporter.least_rate,
                           exporter.most_rate);
}

std::string interface_lines(const SurveyedExporter& exporter, const SurveyedExporters& all) {
  if (exporter.interfaces.empty()) return "";
  std::string notes;
  std::vector<std::uint32_t> edges;
  for (const auto& [index, interface] : exporter.interfaces) {
    const std::string_view reason = why_inner(interface, all);
    if (reason.empty()) edges.push_back(index);
    if (reason.empty() && interface.name.empty() && interface.description.empty()) continue;
    notes += fmt::format("#   {}", index);
    for (const std::string& text : {interface.name, interface.description})
      notes += text.empty() ? "" : "  " + text;
    notes += reason.empty() ? "\n" : fmt::format("  (no edge, {})\n", reason);
  }
  const bool has_inner = edges.size() < exporter.interfaces.size();
  return fmt::format(
      "{}\n{}{}edge_interfaces = [{}]\n",
      has_inner
          ? "# Only what enters by these counts, so add any edge that was idle in the capture."
          : "# If some of these lead to your other exporters, list only the rest, or traffic counts twice.",
      notes, has_inner ? "" : "#", fmt::join(edges, ", "));
}

std::string pattern_tables(const SurveyedExporters& exporters) {
  std::string text;
  for (std::size_t kind = 0; kind < edge_expressions.size(); ++kind) {
    const mapping::DescriptionPattern pattern{std::string(edge_expressions.at(kind)),
                                              std::string(edge_nodes.at(kind))};
    std::set<std::string> nodes;
    for (const auto& [address, exporter] : exporters) {
      for (const auto& [index, interface] : exporter.interfaces) {
        if (const auto node = pattern.node_of(interface.description)) nodes.insert(*node);
      }
    }
    if (nodes.empty()) continue;
    text += fmt::format(
        "\n# From the interfaces' descriptions, this makes {}.\n[[mapping.pattern]]\ndescription = "
        "'{}'\nnode = '{}'\n",
        fmt::join(nodes, ", "), pattern.expression(), pattern.node());
  }
  return text;
}

std::string node_tables(const ExportSurvey& survey) {
  const mapping::Choice choice = mapping::choose_nodes(survey.first_flows, suggested_nodes, {});
  if (choice.nodes.empty())
    return "\n# The flows have neither addresses nor AS numbers, so name nodes by their interfaces or "
           "exporters.\n";
  std::string text =
      "\n# The busiest AS numbers and prefixes. Give them your own names, and join those of one site. The "
      "rest is \"other\".";
  for (const std::string& name : choice.nodes) {
    text += fmt::format("\n[[node]]\nname = \"{}\"\n", name);
    text += name.starts_with("AS") ? fmt::format("as_numbers = [{}]\n", name.substr(2))
                                   : fmt::format("prefixes = [\"{}\"]\n", name);
  }
  return text;
}

std::string lateness_lines(const ExportSurvey& survey) {
  Duration delay{0};
  for (const FeedSurvey& feed : survey.feeds) {
    if (feed.late_bytes > feed.bytes / 20) delay = std::max(delay, feed.health.export_delay);
  }
  if (delay <= survey.lateness) return "";
  const Duration wait =
      std::min<Duration>(std::chrono::ceil<std::chrono::minutes>(delay), std::chrono::hours(1));
  return fmt::format(
      "\n[window]\n# Some traffic is reported this long after it flowed. A shorter active timeout on the "
      "routers would be better.\nlateness = \"{}\"\n",
      format_duration(wait));
}

}  // namespace

std::string suggest_config(const ExportSurvey& survey) {
  if (survey.first_flows.empty())
    throw Error(
        "no flows were found to suggest a configuration from; without --suggest-config, `lacuna inspect` "
        "says why");
  const SurveyedExporters exporters = by_exporter(survey);
  std::string text =
      "# A first configuration, suggested by `lacuna inspect`. Read it through, and check changes with "
      "`lacuna check-config`.\n\n"
      "[listen]\n# Use the port that your routers export to.\nflows = "
      "[\"0.0.0.0:2055\"]\n\n[state]\ndirectory = \"/var/lib/lacuna\"\n";
  text += lateness_lines(survey);
  for (std::size_t number = 0; const auto& [address, exporter] : exporters) {
    text += fmt::format("\n[[exporter]]\n# It sent {} flows as {}.\naddress = \"{}\"\n#name = \"edge-{}\"\n",
                        exporter.flows, fmt::join(exporter.protocols, " and "), to_string(address), ++number);
    text += sampling_lines(exporter) + interface_lines(exporter, exporters);
  }
  const std::string patterns = pattern_tables(exporters);
  return text + (patterns.empty() ? node_tables(survey) : patterns);
}

}  // namespace lacuna::cli
