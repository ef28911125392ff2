#include "ingest/traces/table_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "core/csv.hpp"
#include "core/error.hpp"
#include "ingest/recordings/log_layout.hpp"
#include "ingest/text/header.hpp"
#include "ingest/text/unicode.hpp"

namespace lacuna::ingest {
namespace {

using text::ColumnNames;
using text::without_empty_tail;

// The usual names, best first.
constexpr std::string_view time_names =
    "time timestamp datetime ts timeutc timestamputc datetimeutc unixtime epoch timems timestampms epochms "
    "starttime start binstart bin t date";
constexpr std::string_view origin_names =
    "origin src source from ingress orig o originnode srcnode sourcenode fromnode ingressnode originid srcid "
    "sourceid srcpop sourcepop ingresspop";
constexpr std::string_view destination_names =
    "destination dst dest to target egress d destinationnode dstnode destnode tonode targetnode egressnode "
    "destinationid dstid destid targetid dstpop destinationpop egresspop";
constexpr std::string_view value_names =
    "traffic rate volume demand bandwidth throughput load val bps kbps mbps gbps pps bits bytes octets "
    "packets";

std::optional<std::size_t> find_column(const ColumnNames& header, const std::string& chosen,
                                       std::string_view usual) {
  return chosen.empty() ? header.find_usual(usual) : header.find(chosen);
}

std::string listed(Fields names) {
  constexpr std::size_t most_shown = 8;
  std::string list;
  for (const std::string_view name : names.first(std::min(names.size(), most_shown))) {
    list += (list.empty() ? "" : ", ") + text::quote(name);
  }
  return names.size() > most_shown ? list + ", ..." : list;
}

// The columns that long and wide tables share.
TableLayout common_layout(const ColumnNames& header, std::size_t width, const TraceOptions& options) {
  TableLayout layout{.width = width,
                     .time = find_column(header, options.time_column, time_names),
                     .measure = header.find_usual("measure"),
                     .estimated = header.find_usual("estimated")};
  if (const auto date = header.find_usual("date day"); date != layout.time) layout.date = date;
  return layout;
}

std::vector<std::size_t> unclaimed_columns(Fields names, const TableLayout& layout) {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < names.size(); ++column) {
    const bool is_end = layout.ends && (column == layout.ends->origin || column == layout.ends->destination);
    if (!names[column].empty() && !is_end && column != layout.time && column != layout.date &&
        column != layout.measure && column != layout.estimated) {
      columns.push_back(column);
    }
  }
  return columns;
}

std::size_t value_column(Fields names, const ColumnNames& header, const TableLayout& layout,
                         const TraceOptions& options) {
  if (const auto column = find_column(header, options.value_column, "value")) return *column;
  if (!options.value_column.empty()) {
    throw Error(
        fmt::format("no column is named {} among {}", text::quote(options.value_column), listed(names)));
  }
  if (const auto column = header.find_usual(options.measure->name)) return *column;
  std::vector<std::size_t> columns = unclaimed_columns(names, layout);
  const bool is_traffic = options.measure->kind == MeasureKind::traffic;
  // Traffic may be counted in a column called samples, if there is no other.
  if (!is_traffic || columns.size() > layout.samples.size())
    std::erase_if(columns,
                  [&](std::size_t column) { return std::ranges::count(layout.samples, column) > 0; });
  if (columns.empty()) throw Error("found no column for the value among " + listed(names));
  const auto is_usual = [&](std::size_t column) { return header.ends_with_any(column, value_names); };
  if (is_traffic && std::ranges::any_of(columns, is_usual)) std::erase_if(columns, std::not_fn(is_usual));
  if (columns.size() == 1) return columns.front();
  throw Error(fmt::format("{} and {} could each hold the value; name one with --value-column",
                          text::quote(names[columns[0]]), text::quote(names[columns[1]])));
}

TableLayout long_layout(Fields names, const ColumnNames& header, TableLayout layout,
                        const TraceOptions& options) {
  for (const std::size_t column : unclaimed_columns(names, layout)) {
    if (text::plain_name(names[column]) == "samples") layout.samples.push_back(column);
  }
  const std::size_t column = value_column(names, header, layout, options);
  layout.values.push_back({.index = column});
  const std::string name = text::plain_name(names[column]);
  for (const MeasureSpec& spec : built_in_measures) {
    if (spec.kind != MeasureKind::traffic && name.starts_with(spec.name) && !layout.measure &&
        options.measure == Measure::value) {
      layout.likely_measure = Measure(spec);
    }
  }
  return layout;
}

std::optional<ValueColumn> pair_column(Fields names, std::size_t column, std::string_view separator) {
  const std::string_view name = without_formula_guard(names[column]);
  const std::size_t at = name.find(separator);
  if (at == std::string_view::npos || name.rfind(separator) != at) return std::nullopt;
  const std::string_view origin = text::trim(name.substr(0, at));
  const std::string_view destination = text::trim(name.substr(at + separator.size()));
  if (origin.empty() || destination.empty()) return std::nullopt;
  return ValueColumn{column, std::string(origin), std::string(destination)};
}

bool has_two_way_node(const std::vector<ValueColumn>& columns) {
  std::set<std::string_view> origins;
  for (const ValueColumn& column : columns) origins.insert(column.origin);
  return std::ranges::any_of(columns,
                             [&](const ValueColumn& column) { return origins.contains(column.destination); });
}

std::optional<TableLayout> split_pairs(Fields names, TableLayout layout, std::string_view separator,
                                       bool is_certain) {
  std::optional<std::string_view> unsplit;
  for (const std::size_t column : unclaimed_columns(names, layout)) {
    if (auto pair = pair_column(names, column, separator)) {
      layout.values.push_back(std::move(*pair));
    } else {
      if (names[column].find(separator) != std::string_view::npos) unsplit = names[column];
      layout.ignored.emplace_back(names[column]);
    }
  }
  // Names such as from_site and rate_kbps split too, but then no node both sends and receives.
  if (layout.values.empty() || layout.values.size() < layout.ignored.size()) return std::nullopt;
  if (!is_certain && !has_two_way_node(layout.values)) return std::nullopt;
  if (unsplit) {
    throw Error(
        fmt::format("the column {} does not split into two names at {}; write it as origin->destination, "
                    "or set --pair-separator",
                    text::quote(*unsplit), text::quote(separator)));
  }
  return layout;
}

std::optional<TableLayout> wide_layout(Fields names, const TableLayout& common, const TraceOptions& options) {
  if (!options.pair_separator.empty()) return split_pairs(names, common, options.pair_separator, true);
  for (const std::string_view arrow : {"->", "=>", "\u2192", ">", " to ", "_to_"}) {
    if (auto layout = split_pairs(names, common, arrow, true)) return layout;
  }
  for (const std::string_view mark : {"|", "__", " - ", ",", ":", "/", "_", "-", ".", " "}) {
    if (auto layout = split_pairs(names, common, mark, false)) return layout;
  }
  return std::nullopt;
}

// A row holds all that the first node sends, then all that the second does. A time may come first.
std::optional<TableLayout> flattened_layout(std::size_t width, const TraceOptions& options) {
  const auto side = static_cast<std::size_t>(std::sqrt(static_cast<double>(width)));
  const std::size_t first = width - side * side;
  if (side < 2 || first > 1) return std::nullopt;
  if (!options.nodes.empty() && options.nodes.size() != side) {
    throw Error(fmt::format("the matrix has {} nodes, but --nodes names {}", side, options.nodes.size()));
  }
  const auto name = [&](std::size_t node) {
    return options.nodes.empty() ? std::to_string(node + 1) : options.nodes[node];
  };
  TableLayout layout{.width = width};
  if (first == 1) layout.time = 0;
  for (std::size_t cell = 0; cell < side * side; ++cell) {
    layout.values.push_back({first + cell, name(cell / side), name(cell % side)});
  }
  return layout;
}

bool is_numeric(std::string_view field) {
  return field.find_first_not_of("0123456789.,eE+- \u00A0\u202F") == std::string_view::npos;
}

// Whether the names are one stem with numbers that count up, as in Column1, Column2 or x0, x1.
bool are_numbered(Fields names) {
  const std::string_view first = names.front();
  const std::string_view stem = first.substr(0, first.find_last_not_of("0123456789") + 1);
  for (const std::size_t start : {0, 1, 2}) {
    std::size_t number = start;
    const auto is_next = [&](std::string_view name) { return name == fmt::format("{}{}", stem, number++); };
    if (std::ranges::all_of(names, is_next)) return true;
  }
  return false;
}

}  // namespace

std::optional<TableLayout> layout_of_header(Fields names, const TraceOptions& options) {
  names = without_empty_tail(names);
  if (names.size() < 2) return std::nullopt;
  const ColumnNames header(names);
  TableLayout layout = common_layout(header, names.size(), options);
  // pandas leaves its index without a name.
  if (!layout.time && names.front().empty() && options.time_column.empty()) layout.time = 0;
  const auto origin = find_column(header, options.origin_column, origin_names);
  const auto destination = find_column(header, options.destination_column, destination_names);
  if (origin && destination) {
    if (!layout.time) return std::nullopt;
    layout.ends = {*origin, *destination};
    return long_layout(names, header, std::move(layout), options);
  }
  if (layout.time) {
    if (auto wide = wide_layout(names, layout, options)) return wide;
  }
  if (text::looks_like_time(names.front()) && names.front() != "0") return std::nullopt;
  return are_numbered(names.subspan(1)) ? flattened_layout(names.size(), options) : std::nullopt;
}

std::optional<TableLayout> layout_of_data(Fields row, const TraceOptions& options) {
  const Fields filled = without_empty_tail(row);
  if (filled.size() < 2) return std::nullopt;
  const bool timed = text::looks_like_time(row.front());
  // Three quarters of the fields are enough, so that one bad value is reported as a bad value.
  const bool numeric = 4 * std::ranges::count_if(row.subspan(1), is_numeric) >= 3 * (std::ssize(row) - 1);
  // Four numbers are a matrix of two nodes, unless the first is long enough for a time.
  constexpr std::size_t shortest_time = std::string_view("20040501").size();
  const bool long_enough = row.front().substr(0, row.front().find_first_of(".,")).size() >= shortest_time;
  const bool may_be_matrix = numeric && is_numeric(row.front()) && (options.start || !long_enough);
  if (filled.size() == 4 && timed && !may_be_matrix && (row.size() == 4 || !numeric)) {
    return TableLayout{.width = 4, .time = 0, .ends = TableLayout::Ends{1, 2}, .values = {{.index = 3}}};
  }
  if (!numeric) return std::nullopt;
  auto layout = flattened_layout(row.size(), options);
  // An empty last field may be a missing value, or only follow a closing delimiter.
  const bool too_wide = !layout || (options.start && layout->time);
  if (too_wide && row.back().empty()) layout = flattened_layout(row.size() - 1, options);
  if (!layout || !(layout->time ? timed : is_numeric(row.front()))) return std::nullopt;
  return layout;
}

std::string why_not_a_header(Fields names, const TraceOptions& options) {
  if (std::string advice = recordings::why_not_a_flow_log(names); !advice.empty()) return advice;
  const ColumnNames header(names);
  const auto lacks = [&](const std::string& chosen, std::string_view usual) {
    return !find_column(header, chosen, usual);
  };
  const char* role = lacks(options.time_column, time_names)       ? "time"
                     : lacks(options.origin_column, origin_names) ? "origin"
                                                                  : "destination";
  return fmt::format(
      "found no {0} among {1}; name it with --{0}-column. A trace has time, origin, destination and "
      "value, or a time and a column for each origin->destination",
      role, listed(without_empty_tail(names)));
}

}  // namespace lacuna::ingest
