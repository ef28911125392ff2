#include "ingest/recordings/log_layout.hpp"

#include <algorithm>
#include <initializer_list>

#include "ingest/wire/address.hpp"

namespace lacuna::recordings {
namespace {

std::vector<std::size_t> find_all(const text::ColumnNames& header, std::string_view names) {
  std::vector<std::size_t> positions;
  for (const std::string_view name : text::split(names, ' ')) {
    if (const auto position = header.find_usual(text::plain_name(name))) positions.push_back(*position);
  }
  return positions;
}

bool has_any(const text::ColumnNames& header, const LogFormat& format,
             std::initializer_list<column::Column> columns) {
  return std::ranges::any_of(format.columns, [&](const ColumnSpec& spec) {
    return std::ranges::count(columns, spec.column) > 0 &&
           std::ranges::any_of(text::split(spec.names, ' '),
                               [&](std::string_view name) { return header.has(name); });
  });
}

bool has_ends(const text::ColumnNames& header, const LogFormat& format) {
  return has_any(header, format, {column::source}) && has_any(header, format, {column::destination});
}

}  // namespace

LogLayout::LogLayout(const LogFormat& format, text::Fields names)
    : format_(&format), names_(names.begin(), names.end()) {
  const text::ColumnNames header(names);
  for (const auto& [column, usual] : format.columns) positions_[column] = find_all(header, usual);
  for (const auto& [mark, usual, values] : format.marks) {
    for (const std::size_t position : find_all(header, usual)) {
      PlacedMark& placed = marks_.emplace_back(PlacedMark{mark, position});
      for (const std::string_view value : text::split(values, ' '))
        placed.values.push_back(text::plain_name(value));
    }
  }
}

bool LogLayout::has_mark(Mark mark, text::Fields row) const {
  return std::ranges::any_of(marks_, [&](const PlacedMark& placed) {
    return placed.mark == mark && placed.position < row.size() &&
           std::ranges::count(placed.values, text::plain_name(row[placed.position])) > 0;
  });
}

const LogFormat* find_log_format(text::Fields names, text::Fields row) {
  const text::ColumnNames header(names);
  for (const LogFormat& format : log_formats()) {
    const bool is_whole =
        has_ends(header, format) && has_any(header, format, {column::bytes}) &&
        has_any(header, format, {column::start, column::end, column::received, column::period});
    if (is_whole || (!row.empty() && LogLayout(format, names).has_mark(Mark::identifies, row)))
      return &format;
  }
  return nullptr;
}

std::string why_not_a_flow_log(text::Fields names) {
  const auto is_address = [](std::string_view name) { return wire::parse_address(name).has_value(); };
  if (std::ranges::count_if(names, is_address) >= 2)
    return "this looks like a flow log with no header; add a first line that names its fields";
  const text::ColumnNames header(names);
  const auto is_named = [&](std::string_view endings) {
    for (std::size_t column = 0; column < names.size(); ++column) {
      if (header.ends_with_any(column, endings)) return true;
    }
    return false;
  };
  const bool has_addresses =
      std::ranges::any_of(log_formats(), [&](const LogFormat& format) { return has_ends(header, format); });
  const bool has_ports = is_named("srcport sourceport sport dstport destport destinationport dport origp");
  if (!(has_addresses || has_ports) || !(has_ports || is_named("bytes octets packets pkts")) ||
      is_named("value"))
    return {};
  return "this looks like a flow log, whose counts a trace would misread as rates. A flow log needs both "
         "addresses, the bytes and a time, under one program's names, such as nfdump's: ts, te, sa, da, ipkt "
         "and "
         "ibyt. pmacct must aggregate by timestamp_start, and Zeek's log must be conn.log. If the values are "
         "rates after all, name the columns time, origin, destination and value";
}

}  // namespace lacuna::recordings
