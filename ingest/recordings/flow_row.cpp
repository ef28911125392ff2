#include "ingest/recordings/flow_row.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/unicode.hpp"
#include "ingest/wire/elements.hpp"

namespace lacuna::recordings {
namespace {

constexpr std::string_view digits = "0123456789";
// A longer duration is a mistake, and could overflow a time.
constexpr double most_duration_seconds = 1e9;

template <class Number>
std::optional<Number> parse_number(std::string_view text, auto format) {
  Number number{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number, format);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// Cuts a long fraction of a second down to milliseconds.
std::string_view to_milliseconds(std::string_view text) {
  const std::size_t point = text.find('.');
  const bool ends_in_fraction = point != std::string_view::npos && text.find_last_not_of(digits) == point;
  return ends_in_fraction ? text.substr(0, point + std::string_view(".000").size()) : text;
}

}  // namespace

void FlowRowParser::set_names(text::Fields names) {
  if (std::ranges::equal(names, names_)) return;
  // These are nfdump's short and long names, those of GoFlow2 versions 2 and 1, and pmacct's, all as
  // text::plain_name spells them.
  static constexpr std::array<std::pair<LogColumn, std::string_view>, column_count> usual_names{{
      {source, "sa srcaddr ipsrc netsrc"},
      {destination, "da dstaddr ipdst netdst"},
      {bgp_next_hop, "nhb bgpnexthop bgpnextip peeripdst"},
      {ip_next_hop, "nh nexthop nextip"},
      {exporter, "ra routerip sampleraddress peeripsrc"},
      {bytes, "ibyt inbytes bytes"},
      {packets, "ipkt inpackets packets"},
      {reverse_bytes, "obyt outbytes"},
      {reverse_packets, "opkt outpackets"},
      {sampling_rate, "samplingrate"},
      {start, "ts firstseen timeflowstartns timeflowstartms timestampstart timestampmin"},
      {coarse_start, "timeflowstart"},
      {end, "te lastseen timeflowendns timeflowendms timestampend timestampmax"},
      {coarse_end, "timeflowend"},
      {duration, "td duration"},
      {received, "tr received timereceivedns timereceived timestamparrival"},
      {period, "stampinserted"},
      {source_as, "sas srcas assrc"},
      {destination_as, "das dstas asdst"},
      {input_interface, "in input inif ifacein"},
      {output_interface, "out output outif ifaceout"},
      {source_port, "sp srcport portsrc"},
      {destination_port, "dp dstport portdst"},
      {protocol, "pr proto ipproto"},
      {tcp_flags, "flg flags tcpflags"},
      {direction, "dir direction flowdirection samplingdirection"},
      {forwarding_status, "fwd forwardingstatus"},
      {event, "eventtype"},
  }};
  const text::ColumnNames header(names);
  for (const auto& [column, usual] : usual_names) positions_[column] = header.find_usual(usual);
  names_.assign(names.begin(), names.end());
}

bool FlowRowParser::names_flows() const {
  const auto has = [&](LogColumn column) { return positions_[column].has_value(); };
  return has(source) && has(destination) && has(bytes) &&
         std::ranges::any_of(std::array{start, end, coarse_start, received, period}, has);
}

bool FlowRowParser::is_pmacct(text::Fields fields) const {
  const std::optional<std::size_t> position = positions_[event];
  return position && *position < fields.size() && fields[*position].starts_with("purge");
}

bool FlowRowParser::is_marker(text::Fields fields) const {
  return !positions_[bytes] && is_pmacct(fields) && std::ranges::find(fields, "purge") == fields.end();
}

FlowRow FlowRowParser::parse(text::Fields fields) {
  if (fields.size() != names_.size()) {
    throw Error(fmt::format("{} fields, where the header has {}", fields.size(), names_.size()));
  }
  fields_ = fields;
  if (text(bytes).empty()) throw Error("the flow has no count of bytes");
  FlowRow row{.exporter = address(exporter)};
  wire::Flow& flow = row.flow;
  flow.source = address(source);
  flow.destination = address(destination);
  flow.next_hop = address(bgp_next_hop);
  if (flow.next_hop.is_unspecified()) flow.next_hop = address(ip_next_hop);
  flow.bytes = number<std::uint64_t>(bytes);
  flow.packets = number<std::uint64_t>(packets);
  row.reverse_bytes = number<std::uint64_t>(reverse_bytes);
  row.reverse_packets = number<std::uint64_t>(reverse_packets);
  // pmacct writes 1 for an exporter that announces nothing, and a configured default should then hold.
  if (const auto rate = number<std::uint64_t>(sampling_rate); rate > (is_pmacct(fields) ? 1U : 0U)) {
    flow.sampling_rate = static_cast<double>(rate);
    flow.rate_source = wire::RateSource::announced;
  }
  flow.source_as = number<std::uint32_t>(source_as);
  flow.destination_as = number<std::uint32_t>(destination_as);
  flow.input_interface = number<std::uint32_t>(input_interface);
  flow.output_interface = number<std::uint32_t>(output_interface);
  flow.source_port = port(source_port);
  flow.destination_port = port(destination_port);
  flow.protocol = read_protocol();
  flow.tcp_flags = read_tcp_flags();
  flow.dropped = wire::element::means_dropped(number<std::uint32_t>(forwarding_status));
  // 0 would be ingress, but is also what the logs have where the exporter said nothing.
  const std::string_view way = text(direction);
  if (way == "i" || way == "I") flow.direction = wire::Direction::ingress;
  if (way == "e" || way == "E" || way == "1") flow.direction = wire::Direction::egress;
  read_times(row);
  return row;
}

std::string_view FlowRowParser::text(LogColumn column) const {
  const std::optional<std::size_t> position = positions_[column];
  return position ? text::trim(fields_[*position]) : std::string_view();
}

void FlowRowParser::refuse(LogColumn column, std::string_view wanted) const {
  throw Error(fmt::format("{} is {}, which is not {}", text::quote(names_[positions_[column].value_or(0)]),
                          text::quote(text(column)), wanted));
}

wire::Address FlowRowParser::address(LogColumn column) const {
  if (text(column).empty()) return {};
  const auto address = wire::parse_address(text(column));
  if (!address) refuse(column, "an IP address");
  return address->is_unspecified() ? wire::Address() : *address;
}

template <class Number>
Number FlowRowParser::number(LogColumn column) const {
  std::string_view spelt = text(column);
  // Data frames write whole numbers with a decimal.
  if (spelt.size() > 2 && spelt.ends_with(".0")) spelt.remove_suffix(2);
  if (spelt.empty()) return 0;
  const auto parsed = parse_number<Number>(spelt, 10);
  if (!parsed) {
    refuse(column, fmt::format("a plain whole number from 0 to {}",
                               std::uint64_t{std::numeric_limits<Number>::max()}));
  }
  return *parsed;
}

std::uint16_t FlowRowParser::port(LogColumn column) const {
  // nfdump puts ICMP's type and code here, as 3.1.
  const bool is_icmp_code = text(column).find('.') != std::string_view::npos && !text(column).ends_with(".0");
  return is_icmp_code ? 0 : number<std::uint16_t>(column);
}

// The names are the collectors' own. getprotobyname lacks some of them, and reads a file at every call.
std::uint8_t FlowRowParser::read_protocol() const {
  static constexpr std::array<std::pair<std::string_view, std::uint8_t>, 16> names{{{"tcp", 6},
                                                                                    {"udp", 17},
                                                                                    {"icmp", 1},
                                                                                    {"igmp", 2},
                                                                                    {"ipip", 4},
                                                                                    {"ipencap", 4},
                                                                                    {"ipv6", 41},
                                                                                    {"gre", 47},
                                                                                    {"esp", 50},
                                                                                    {"ah", 51},
                                                                                    {"icmp6", 58},
                                                                                    {"icmpv6", 58},
                                                                                    {"ipv6icmp", 58},
                                                                                    {"ospf", 89},
                                                                                    {"vrrp", 112},
                                                                                    {"sctp", 132}}};
  if (const auto parsed = parse_number<std::uint8_t>(text(protocol), 10)) return *parsed;
  const auto* found =
      std::ranges::find(names, text::plain_name(text(protocol)), &decltype(names)::value_type::first);
  return found == names.end() ? 0 : found->second;
}

std::uint8_t FlowRowParser::read_tcp_flags() const {
  const std::string_view spelt = text(tcp_flags);
  if (spelt.starts_with("0x")) return parse_number<std::uint16_t>(spelt.substr(2), 16).value_or(0);
  if (const auto parsed = parse_number<std::uint16_t>(spelt, 10)) return *parsed;
  constexpr std::string_view letters = "FSRPAUEC";
  unsigned flags = 0;
  for (const char letter : spelt) {
    if (const std::size_t bit = letters.find(letter); bit != std::string_view::npos) flags |= 1U << bit;
  }
  return flags;
}

std::optional<Timestamp> FlowRowParser::time(LogColumn column) {
  // A time that is not known is written as zero, or as the epoch in the local zone.
  const std::string_view spelt = text(column);
  if (spelt.find_first_not_of("0-:. ") == std::string_view::npos || spelt.starts_with("1969-12-31") ||
      spelt.starts_with("1970-01-01")) {
    return std::nullopt;
  }
  return times_.parse(to_milliseconds(spelt));
}

void FlowRowParser::read_times(FlowRow& row) {
  row.received = time(received);
  std::optional<Timestamp> first = time(start);
  std::optional<Timestamp> last = time(end);
  // GoFlow2 version 1 has seconds beside milliseconds, and may leave the latter at zero.
  if (!first) first = time(coarse_start);
  if (!last) last = time(coarse_end);
  if (first && !last && !text(duration).empty()) {
    const auto seconds = parse_number<double>(text(duration), std::chars_format::fixed);
    if (!seconds || std::isnan(*seconds) || *seconds < 0 || *seconds > most_duration_seconds)
      refuse(duration, "a number of seconds");
    last = *first + Duration(std::llround(*seconds * 1000));
  }
  if (!last) last = first ? first : row.received ? row.received : time(period);
  if (!last)
    throw Error("the flow has no time; in pmacct, aggregate on timestamp_start, or set print_history");
  row.flow.last = *last;
  const bool has_span = first && *first <= *last && *last - *first <= wire::most_flow_duration;
  row.flow.first = has_span ? *first : *last;
}

}  // namespace lacuna::recordings
