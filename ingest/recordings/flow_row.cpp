#include "ingest/recordings/flow_row.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>
#include <limits>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/unicode.hpp"
#include "ingest/wire/elements.hpp"

namespace lacuna::recordings {
namespace {

constexpr std::string_view digits = "0123456789";
// A longer duration is a mistake, and could overflow a time.
constexpr double most_duration_seconds = 1e9;
constexpr std::size_t most_layouts = 256;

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

// The names are the logs' own. getprotobyname lacks some of them, and reads a file at every call.
std::uint8_t read_protocol(std::string_view spelt) {
  static constexpr std::pair<std::string_view, std::uint8_t> names[]{
      {"tcp", 6},    {"udp", 17},    {"t", 6},         {"u", 17},    {"icmp", 1},   {"igmp", 2},
      {"ipip", 4},   {"ipencap", 4}, {"ipv6", 41},     {"gre", 47},  {"esp", 50},   {"ah", 51},
      {"icmp6", 58}, {"icmpv6", 58}, {"ipv6icmp", 58}, {"ospf", 89}, {"vrrp", 112}, {"sctp", 132}};
  if (const auto parsed = parse_number<std::uint8_t>(spelt, 10)) return *parsed;
  const auto* found =
      std::ranges::find(names, text::plain_name(spelt), &std::pair<std::string_view, std::uint8_t>::first);
  return found == std::end(names) ? 0 : found->second;
}

std::uint8_t read_tcp_flags(std::string_view spelt) {
  if (spelt.starts_with("0x")) return parse_number<std::uint16_t>(spelt.substr(2), 16).value_or(0);
  if (const auto parsed = parse_number<std::uint16_t>(spelt, 10)) return *parsed;
  constexpr std::string_view letters = "FSRPAUEC";
  unsigned flags = 0;
  for (const char letter : spelt) {
    if (const std::size_t bit = letters.find(letter); bit != std::string_view::npos) flags |= 1U << bit;
  }
  return flags;
}

// GoFlow2 leaves sFlow's interfaces as they are, with their kind in the two highest bits.
void read_sflow_interfaces(wire::Flow& flow) {
  constexpr std::uint32_t device_itself = 0x3fff'ffff;
  constexpr std::uint32_t discarding = 1;
  flow.dropped |= flow.output_interface >> 30U == discarding;
  if (flow.input_interface >= device_itself) flow.input_interface = 0;
  if (flow.output_interface >= device_itself) flow.output_interface = 0;
}

}  // namespace

std::optional<FlowRow> FlowRowParser::parse(text::Fields names, text::Fields fields) {
  if (fields.size() != names.size()) {
    throw Error(fmt::format("{} fields, where the header has {}", fields.size(), names.size()));
  }
  fields_ = fields;
  use_names(names);
  const bool is_gap = layout_->has_mark(Mark::gap, fields);
  if (is_gap) warnings_.insert("the log says that it skipped records, so some traffic is missing");
  if (is_gap || layout_->has_mark(Mark::no_flow, fields)) return std::nullopt;
  if (format().is_collector && field(column::bytes).text.empty())
    throw Error("the flow has no count of bytes");
  if (!format().is_collector && field(column::source).text.empty()) return std::nullopt;

  FlowRow row{.exporter = address(column::exporter),
              .observer = observer(),
              .ended = layout_->has_mark(Mark::ended, fields)};
  wire::Flow& flow = row.flow;
  flow.source = address(column::source);
  flow.destination = address(column::destination);
  flow.source_port = port(column::source_port);
  flow.destination_port = port(column::destination_port);
  flow.protocol = read_protocol(field(column::protocol).text);
  flow.tcp_flags = read_tcp_flags(field(column::tcp_flags).text);
  read_counts(row);
  read_path(flow);
  read_times(row);
  return row;
}

void FlowRowParser::use_names(text::Fields names) {
  if (layout_ != nullptr && std::ranges::equal(names, layout_->names())) return;
  const LogFormat* const known = layout_ != nullptr ? &format() : find_log_format(names, fields_);
  if (known == nullptr) throw Error("the fields are not those of a flow log");
  if (layouts_.size() == most_layouts) layouts_.clear();
  layout_ = &layouts_.try_emplace(std::vector<std::string>(names.begin(), names.end()), *known, names)
                 .first->second;
}

FlowRowParser::LogField FlowRowParser::field(column::Column column) const {
  for (const std::size_t position : layout_->positions(column)) {
    const std::string_view text = text::trim(fields_[position]);
    if (!text::means_missing(text)) return {layout_->names()[position], text};
  }
  return {};
}

void FlowRowParser::refuse(const LogField& field, std::string_view wanted) {
  throw Error(
      fmt::format("{} is {}, which is not {}", text::quote(field.name), text::quote(field.text), wanted));
}

// Logs write an address that is not known as zeros.
wire::Address FlowRowParser::address(column::Column column) const {
  for (const std::size_t position : layout_->positions(column)) {
    const std::string_view text = text::trim(fields_[position]);
    if (text::means_missing(text) || text == "0") continue;
    const auto address = wire::parse_address(text);
    if (!address) refuse({layout_->names()[position], text}, "an IP address");
    if (!address->is_unspecified()) return *address;
  }
  return {};
}

template <class Number>
Number FlowRowParser::number(column::Column column) {
  const LogField given = field(column);
  if (given.text.empty()) return 0;
  if (const auto plain = parse_number<Number>(given.text, 10)) return *plain;
  constexpr std::uint64_t most = std::numeric_limits<Number>::max();
  const std::optional<double> count = spelt_out_count(given.text);
  if (!count || *count >= static_cast<double>(most) + 1)
    refuse(given, fmt::format("a plain whole number from 0 to {}", most));
  return static_cast<Number>(*count);
}

// Reads 1,500,000, 1.500.000, 1500000.0 and 1.5e6. Only one decimal mark makes most of these whole numbers.
std::optional<double> FlowRowParser::spelt_out_count(std::string_view text) {
  using enum text::DecimalMark;
  const auto whole = [&](text::DecimalMark mark) {
    const std::optional<double> number = text::read_number(mark, text);
    return number && *number >= 0 && *number == std::floor(*number) ? number : std::nullopt;
  };
  const std::optional<double> by_point = whole(point);
  const std::optional<double> by_comma = whole(comma);
  if (by_point == by_comma) return by_point;
  if (!by_point || !by_comma) {
    decimal_mark_ = by_point ? point : comma;
  } else if (!decimal_mark_ && text.find('.') != std::string_view::npos) {
    throw Error(text::quote(text) +
                " may have a decimal point or a thousands separator; write counts with neither");
  }
  return decimal_mark_ == comma ? by_comma : by_point;
}

std::uint16_t FlowRowParser::port(column::Column column) {
  // nfdump puts ICMP's type and code here, as 3.1.
  const std::string_view text = field(column).text;
  const bool is_icmp_code = text.find('.') != std::string_view::npos && !text.ends_with(".0");
  return is_icmp_code ? 0 : number<std::uint16_t>(column);
}

std::uint32_t FlowRowParser::observer() {
  if (!format().logs_both_ends) return 0;
  if (field(column::observer).text.empty()) {
    warnings_.insert(
        "the log does not say where each flow was logged, so one that both ends log counts twice. Keep AWS's "
        "interface-id, or Google's reporter");
    return 0;
  }
  std::uint32_t hash = 0;
  for (const std::size_t position : layout_->positions(column::observer)) {
    hash = (31 * hash + std::hash<std::string_view>{}(fields_[position])) | 1U;
  }
  return hash;
}

void FlowRowParser::read_counts(FlowRow& row) {
  wire::Flow& flow = row.flow;
  flow.bytes = number<std::uint64_t>(column::bytes);
  flow.packets = number<std::uint64_t>(column::packets);
  row.reverse_bytes = number<std::uint64_t>(column::reverse_bytes);
  row.reverse_packets = number<std::uint64_t>(column::reverse_packets);
  flow.payload_only = format().payload_only;
  if (format().reverse_may_be_leaving) {
    // The counts after forwarding repeat those before it, or stand in for them.
    const auto leaving = std::tie(row.reverse_bytes, row.reverse_packets);
    if ((flow.bytes | flow.packets) == 0) std::tie(flow.bytes, flow.packets) = leaving;
    if (std::tie(flow.bytes, flow.packets) == leaving) row.reverse_bytes = row.reverse_packets = 0;
  }
  // A cloud's counts, and Zeek's, are whole, so that a default rate that is meant for routers must not apply.
  const std::uint64_t rate = format().is_collector ? number<std::uint64_t>(column::sampling_rate) : 1;
  if (rate < format().least_sampling_rate) return;
  flow.sampling_rate = static_cast<double>(rate);
  flow.rate_source = wire::RateSource::announced;
}

void FlowRowParser::read_path(wire::Flow& flow) {
  flow.next_hop = address(column::next_hop);
  flow.source_as = number<std::uint32_t>(column::source_as);
  flow.destination_as = number<std::uint32_t>(column::destination_as);
  flow.input_interface = number<std::uint32_t>(column::input_interface);
  flow.output_interface = number<std::uint32_t>(column::output_interface);
  // 0 would be ingress, but is also what the logs have where the exporter said nothing.
  const std::string_view way = field(column::direction).text;
  if (way == "i" || way == "I") flow.direction = wire::Direction::ingress;
  if (way == "e" || way == "E" || way == "1") flow.direction = wire::Direction::egress;
  // pmacct can be set to spell the status out.
  const std::string_view status = field(column::forwarding_status).text;
  const bool is_spelt_out = !status.empty() && status.front() >= 'A';
  flow.dropped =
      layout_->has_mark(Mark::dropped, fields_) ||
      (is_spelt_out ? status.starts_with("dropped")
                    : wire::element::means_dropped(number<std::uint32_t>(column::forwarding_status)));
  if (layout_->has_mark(Mark::sflow, fields_)) read_sflow_interfaces(flow);
}

std::optional<Timestamp> FlowRowParser::time(column::Column column) {
  for (const std::size_t position : layout_->positions(column)) {
    // A time that is not known is written as zero, or as the epoch in the local zone.
    const std::string_view spelt = text::trim(fields_[position]);
    const bool is_unknown = spelt.find_first_not_of("0-:. ") == std::string_view::npos ||
                            text::means_missing(spelt) || spelt.starts_with("1969-12-31") ||
                            spelt.starts_with("1970-01-01");
    if (!is_unknown) return times_.parse(to_milliseconds(spelt));
  }
  return std::nullopt;
}

void FlowRowParser::read_times(FlowRow& row) {
  row.received = time(column::received);
  const std::optional<Timestamp> first = time(column::start);
  std::optional<Timestamp> last = time(column::end);
  if (const LogField duration = field(column::duration); first && !last && !duration.text.empty()) {
    std::optional<double> seconds = text::read_number(text::DecimalMark::point, duration.text);
    if (duration.text.find('.') == std::string_view::npos)
      seconds = text::read_number(text::DecimalMark::comma, duration.text);
    if (!seconds || *seconds < 0 || *seconds > most_duration_seconds) refuse(duration, "a number of seconds");
    last = *first + Duration(std::llround(*seconds * 1000));
  }
  if (!last) last = first ? first : row.received ? row.received : time(column::period);
  if (!last)
    throw Error("the flow has no time; in pmacct, aggregate on timestamp_start, or set print_history");
  row.flow.last = *last;
  const bool has_span = first && *first <= *last && *last - *first <= wire::most_flow_life;
  row.flow.first = has_span ? *first : *last;
  row.flow.exact_span = !format().is_collector;
}

}  // namespace lacuna::recordings
