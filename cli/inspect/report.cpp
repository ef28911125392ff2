#include "cli/inspect/report.hpp"

#include <fmt/format.h>
#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "cli/inspect/problems.hpp"

namespace lacuna::cli {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

constexpr std::size_t listed_interfaces = 10;
constexpr std::size_t line_width = 100;
// A feed that was heard for less than this has no meaningful rate.
constexpr Duration least_time_for_rate = 5s;

struct FeedTotals {
  std::uint64_t records = 0;
  std::uint64_t bytes = 0;
  std::uint64_t packets = 0;
  double scaled_bytes = 0;
};

using Feeds = std::span<const FeedSurvey>;

FeedTotals totals_of(Feeds feeds) {
  FeedTotals totals;
  for (const FeedSurvey& feed : feeds) {
    totals.records += feed.health.records;
    totals.bytes += feed.health.bytes;
    totals.packets += feed.health.packets;
    totals.scaled_bytes += feed.health.scaled_bytes;
  }
  return totals;
}

std::vector<Feeds> by_exporter(Feeds feeds) {
  std::vector<Feeds> exporters;
  while (!feeds.empty()) {
    const wire::Address exporter = feeds.front().health.feed.exporter;
    const auto next = std::ranges::find_if(
        feeds, [&](const FeedSurvey& feed) { return feed.health.feed.exporter != exporter; });
    exporters.emplace_back(feeds.begin(), next);
    feeds = {next, feeds.end()};
  }
  return exporters;
}

std::optional<double> bits_per_second(const FeedSurvey& feed, double bytes) {
  if (feed.heard_for() < least_time_for_rate) return std::nullopt;
  return 8 * bytes / to_seconds(feed.heard_for());
}

std::string_view name_of(wire::RateSource source) {
  constexpr std::array<std::string_view, 4> names{"none", "default", "announced", "override"};
  return names.at(static_cast<std::size_t>(source));
}

std::string with_prefix(double amount, std::string_view unit) {
  constexpr std::array<std::string_view, 7> prefixes{"", "k", "M", "G", "T", "P", "E"};
  std::size_t prefix = 0;
  for (; amount >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) amount /= 1000;
  return fmt::format("{:.3g} {}{}", amount, prefixes.at(prefix), unit);
}

std::string rates_text(double least, double most) {
  if (least == 0) return "-";
  return least == most ? fmt::format("1 in {:.8g}", least)
                       : fmt::format("1 in {:.8g} to {:.8g}", least, most);
}

std::string totals_text(const FeedTotals& totals) {
  std::string text =
      fmt::format("{}, {}, {}", counted(totals.records, "flow record"), counted(totals.packets, "packet"),
                  with_prefix(static_cast<double>(totals.bytes), "B"));
  if (std::abs(totals.scaled_bytes / static_cast<double>(totals.bytes) - 1) > 1e-9) {
    text += fmt::format(" ({} once scaled)", with_prefix(totals.scaled_bytes, "B"));
  }
  return text;
}

// Breaks the words into lines, the first after `lead` and the rest beneath its end.
std::string wrapped(std::string_view lead, std::string_view words) {
  std::string text(lead);
  const std::size_t room = line_width - lead.size();
  while (words.size() > room && words.rfind(' ', room) != std::string_view::npos) {
    const std::size_t cut = words.rfind(' ', room);
    text.append(words.substr(0, cut)).append("\n").append(lead.size(), ' ');
    words.remove_prefix(cut + 1);
  }
  return text.append(words).append("\n");
}

std::string problems_text(const std::vector<ExportProblem>& problems, const std::string& indent) {
  std::string text;
  for (const ExportProblem& problem : problems) {
    text += wrapped(indent + "! ", problem.description) + wrapped(indent + "  > ", problem.advice);
  }
  return text;
}

std::string fields_text(const FeedSurvey& feed) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view name, std::uint64_t flows) {
    if (flows == 0) return;
    const double percent = 100 * static_cast<double>(flows) / static_cast<double>(feed.flows);
    parts.push_back(flows == feed.flows ? std::string(name) : fmt::format("{} ({:.0f}%)", name, percent));
  };
  add("IPv4", feed.with_addresses - feed.with_ipv6);
  add("IPv6", feed.with_ipv6);
  add("AS numbers", feed.with_as_numbers);
  add("next hops", feed.with_next_hop);
  add("interfaces", feed.with_interfaces);
  add("ingress", feed.at_ingress);
  add("egress", feed.at_egress);
  return parts.empty() ? "nothing to map by" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string interfaces_text(const FeedSurvey& feed, bool every_interface) {
  if (feed.interfaces.empty()) return {};
  std::vector<std::pair<std::uint32_t, InterfaceSurvey>> busiest(feed.interfaces.begin(),
                                                                 feed.interfaces.end());
  std::ranges::sort(busiest, {}, [](const auto& entry) {
    return std::pair(-entry.second.bytes_in - entry.second.bytes_out, entry.first);
  });
  if (!every_interface && busiest.size() > listed_interfaces) busiest.resize(listed_interfaces);
  const auto amount = [&](double bytes) {
    const auto rate = bits_per_second(feed, bytes);
    return bytes == 0 ? "-" : rate ? with_prefix(*rate, "bit/s") : with_prefix(bytes, "B");
  };
  constexpr std::string_view row = "  {:<11}{:>12}{:>14}   {}\n";
  std::string text = fmt::format(row, "interface", "in", "out", "sampling");
  for (const auto& [index, interface] : busiest) {
    text += fmt::format(row, index, amount(interface.bytes_in), amount(interface.bytes_out),
                        rates_text(interface.least_rate, interface.most_rate) +
                            (interface.name.empty() ? "" : "   " + interface.name) +
                            (interface.description.empty() ? "" : "   " + interface.description));
  }
  if (const std::size_t more = feed.interfaces.size() - busiest.size(); more > 0) {
    text += fmt::format("  and {} more, which --all-interfaces lists\n", more);
  }
  return text;
}

std::string feed_text(const FeedSurvey& feed, Duration lateness, bool every_interface) {
  constexpr std::array<std::string_view, 4> protocols{"NetFlow v5, engine", "NetFlow v9, source ID",
                                                      "IPFIX, domain", "sFlow, sub-agent"};
  constexpr std::array<std::string_view, 4> sources{"none announced", "the configured default", "announced",
                                                    "the configured override"};
  const wire::FeedHealth& health = feed.health;
  const wire::FeedKey& key = health.feed;
  const bool is_log = key.protocol == wire::Protocol::flow_log;
  std::string text = fmt::format(
      "\n{}  {}\n", key.exporter == wire::Address() ? "Unnamed exporter" : to_string(key.exporter),
      is_log ? "flow log"
             : fmt::format("{} {}", protocols.at(static_cast<std::size_t>(key.protocol)), key.domain));
  const auto line = [&](std::string_view label, const std::string& value) {
    text += wrapped(fmt::format("  {:<11}", label), value);
  };
  line("heard", fmt::format("{} to {}", format_time(health.first_seen), format_time(health.last_seen)));
  if (!is_log) {
    std::string sent = counted(health.datagrams, "datagram");
    const char* const other = key.protocol == wire::Protocol::sflow ? "counter sample" : "options record";
    if (health.templates > 0) sent.append(", ").append(counted(health.templates, "template"));
    if (health.options_records > 0) sent.append(", ").append(counted(health.options_records, other));
    line("sent", sent);
  }
  line("flows", totals_text(totals_of({&feed, 1})));
  if (health.relayed_records > 0)
    line("relayed", counted(health.relayed_records, "flow record") + " of other exporters");
  if (feed.flows > 0) {
    if (const auto rate = bits_per_second(feed, feed.bytes)) line("traffic", with_prefix(*rate, "bit/s"));
    if (feed.dropped_bytes > 0)
      line("dropped", fmt::format("{:.1f}% of its bytes", 100 * feed.dropped_bytes / feed.bytes));
    line("sampling", fmt::format("{} ({})", rates_text(feed.least_rate, feed.most_rate),
                                 sources.at(static_cast<std::size_t>(health.rate_source))));
    line("has", fields_text(feed));
    line("delay",
         fmt::format("up to {:.0f} s from first packet to arrival", to_seconds(health.export_delay)));
  }
  return text + interfaces_text(feed, every_interface) + problems_text(problems_of(feed, lateness), "  ");
}

// Boost writes every double with an exponent, which a reader would not take for an integer.
json::value number(double value) {
  if (value == std::floor(value) && std::abs(value) < 0x1p63) return static_cast<std::int64_t>(value);
  return value;
}

json::object totals_json(Feeds feeds) {
  const FeedTotals totals = totals_of(feeds);
  return {{"flow_records", totals.records},
          {"bytes", totals.bytes},
          {"packets", totals.packets},
          {"scaled_bytes", number(std::round(totals.scaled_bytes))}};
}

json::array problems_json(const std::vector<ExportProblem>& problems) {
  json::array list;
  for (const auto& [code, description, advice] : problems) {
    list.push_back(json::object{{"code", code}, {"problem", description}, {"advice", advice}});
  }
  return list;
}

json::array interfaces_json(const FeedSurvey& feed) {
  const auto per_second = [&](double bytes) {
    const auto rate = bits_per_second(feed, bytes);
    return rate ? number(std::round(*rate)) : json::value();
  };
  json::array list;
  for (const auto& [index, interface] : feed.interfaces) {
    list.push_back(json::object{
        {"index", index},
        {"bytes_in", number(std::round(interface.bytes_in))},
        {"bytes_out", number(std::round(interface.bytes_out))},
        {"bits_per_second_in", per_second(interface.bytes_in)},
        {"bits_per_second_out", per_second(interface.bytes_out)},
        {"sampling_rate", interface.most_rate == 0 ? json::value() : number(interface.most_rate)}});
    if (!interface.name.empty()) list.back().as_object()["name"] = interface.name;
    if (!interface.description.empty()) list.back().as_object()["description"] = interface.description;
  }
  return list;
}

json::object feed_json(const FeedSurvey& feed, Duration lateness) {
  const wire::FeedHealth& health = feed.health;
  json::object object = totals_json({&feed, 1});
  object.insert({{"protocol", wire::name_of(health.feed.protocol)},
                 {"domain", health.feed.domain},
                 {"first_seen", format_time(health.first_seen)},
                 {"last_seen", format_time(health.last_seen)},
                 {"datagrams", health.datagrams},
                 {"malformed", health.malformed},
                 {"lost_records", health.lost_records},
                 {"sampler_drops", health.sampler_drops},
                 {"restarts", health.restarts},
                 {"relayed_records", health.relayed_records},
                 {"records_without_addresses", health.records_without_addresses},
                 {"records_without_bytes", health.records_without_bytes},
                 {"impossible_records", health.impossible_records},
                 {"templates", health.templates},
                 {"dropped_bytes", number(std::round(feed.dropped_bytes))},
                 {"sampling_rate", number(health.sampling_rate)},
                 {"sampling_rate_source", name_of(health.rate_source)},
                 {"skew_seconds", number(to_seconds(health.skew))},
                 {"export_delay_seconds", number(to_seconds(health.export_delay))}});
  object["missing_templates"] = json::array(health.missing_templates.begin(), health.missing_templates.end());
  object["interfaces"] = interfaces_json(feed);
  object["findings"] = problems_json(problems_of(feed, lateness));
  return object;
}

}  // namespace

std::string as_text(const ExportSurvey& survey, bool every_interface) {
  std::string text = fmt::format("{}: {}\n", counted(by_exporter(survey.feeds).size(), "exporter"),
                                 totals_text(totals_of(survey.feeds)));
  text += problems_text(problems_of(survey), "");
  for (const FeedSurvey& feed : survey.feeds) text += feed_text(feed, survey.lateness, every_interface);
  return text;
}

std::string as_json(const ExportSurvey& survey) {
  json::array exporters;
  for (const Feeds feeds : by_exporter(survey.feeds)) {
    json::object exporter = totals_json(feeds);
    exporter["address"] = to_string(feeds.front().health.feed.exporter);
    json::array& list = exporter["feeds"].emplace_array();
    for (const FeedSurvey& feed : feeds) list.push_back(feed_json(feed, survey.lateness));
    exporters.push_back(std::move(exporter));
  }
  json::object object = totals_json(survey.feeds);
  object["exporters"] = std::move(exporters);
  object.insert({{"datagrams", survey.decoder.datagrams},
                 {"malformed", survey.decoder.malformed},
                 {"unrecognised", survey.decoder.unrecognised},
                 {"not_allowed", survey.decoder.not_allowed},
                 {"over_feed_limit", survey.decoder.over_feed_limit}});
  object["findings"] = problems_json(problems_of(survey));
  return json::serialize(object) + '\n';
}

}  // namespace lacuna::cli
