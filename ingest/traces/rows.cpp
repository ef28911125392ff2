#include "ingest/traces/rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/unicode.hpp"
#include "ingest/traces/row_queue.hpp"

namespace lacuna::ingest {

constexpr std::size_t most_lines = std::numeric_limits<std::uint32_t>::max();

void Rows::begin_input(std::string name) {
  inputs_.push_back({std::move(name), rows.empty() ? 0 : rows.back().position});
}

void Rows::add(Timestamp time, std::string_view origin, std::string_view destination, Measure measure,
               SampledValue value, std::size_t line) {
  const std::uint32_t previous = rows.empty() ? Row::no_series : rows.back().series;
  if (const auto known = find_soon_after(origin, destination, measure, previous); known != Row::no_series) {
    push(time, values.keep(value), known, line);
    return;
  }
  const Series key{measure, {node_named(origin), node_named(destination)}};
  const auto [entry, is_new] = series_indices_.try_emplace(key, series.size());
  if (is_new) {
    if (key.pair.is_total() && measure->totals != Totals::sum)
      throw Error(fmt::format("\"*\" marks a measured total, which only traffic can have and {} cannot",
                              measure->name));
    if (series.size() == limits_.pairs)
      throw Error(fmt::format("more than the limit of {} pairs", limits_.pairs));
    series.push_back(key);
  }
  push(time, values.keep(value), entry->second, line);
}

void Rows::add_missing(Timestamp time, std::size_t line) {
  if (rows.empty() || rows.back().time != time) push(time, 0, Row::no_series, line);
}

std::uint32_t Rows::find_soon_after(std::string_view origin, std::string_view destination, Measure measure,
                                    std::uint32_t previous) const {
  constexpr std::uint32_t reach = 3;
  const auto is_named = [&](NodeId node, std::string_view name) {
    return name == (node == any_node ? any_node_name : names_[index_of(node)]);
  };
  for (std::uint32_t next = previous + 1; next < series.size() && next - previous <= reach; ++next) {
    const Series& own = series[next];
    if (own.measure == measure && is_named(own.pair.destination, destination) &&
        is_named(own.pair.origin, origin))
      return next;
  }
  return Row::no_series;
}

std::uint32_t Rows::find(std::string_view origin, std::string_view destination, Measure measure,
                         std::uint32_t previous) const {
  if (const auto known = find_soon_after(origin, destination, measure, previous); known != Row::no_series)
    return known;
  const std::optional<NodeId> from = nodes.find(origin);
  const std::optional<NodeId> to = nodes.find(destination);
  const auto found = from && to ? series_indices_.find({measure, {*from, *to}}) : series_indices_.end();
  return found == series_indices_.end() ? Row::no_series : found->second;
}

void Rows::append(std::span<Row> more, std::size_t first_line) {
  for (Row& row : more) row.position += inputs_.back().lines_before + first_line - 1;
  if (more.empty()) return;
  pass_on(0);
  const std::size_t passed =
      queue_ != nullptr && rows.empty() ? queue_->push(more.first(more.size() - 1)) : 0;
  taken_rows += passed;
  rows.insert(rows.end(), more.begin() + static_cast<std::ptrdiff_t>(passed), more.end());
}

void Rows::pass_on(std::size_t kept) {
  for (; queue_ != nullptr && rows.size() > kept && queue_->push(rows.front()); ++taken_rows)
    rows.pop_front();
}

bool Rows::has_room(std::size_t more, std::size_t last_line) const {
  return taken_rows + rows.size() + more <= limits_.values &&
         inputs_.back().lines_before + last_line <= most_lines;
}

std::string Rows::place_of(std::uint32_t position) const {
  const InputStart& input =
      *std::prev(std::ranges::lower_bound(inputs_, position, {}, &InputStart::lines_before));
  return fmt::format("{}:{}", input.name, position - input.lines_before);
}

NodeId Rows::node_named(std::string_view name) {
  if (const auto known = nodes.find(name)) return *known;
  if (name.empty()) throw Error("an origin or destination is empty");

  if (name.size() > limits_.name_bytes) {
    throw Error(fmt::format("the name {} is longer than the limit of {} bytes", text::quote(name),
                            limits_.name_bytes));
  }
  if (name.find('\0') != std::string_view::npos)
    throw Error(fmt::format("the name {} holds a NUL character", text::quote(name)));
  if (!text::is_utf8(name)) {
    throw Error(fmt::format("the name {} is not UTF-8 text; name the encoding, as in --encoding windows-1252",
                            text::quote(name)));
  }
  if (nodes.size() == limits_.nodes)
    throw Error(fmt::format("more than the limit of {} nodes", limits_.nodes));
  names_.emplace_back(name);
  return nodes.intern(name);
}

void Rows::push(Timestamp time, double value, std::uint32_t index, std::size_t line) {
  const std::size_t position = inputs_.back().lines_before + line;
  if (position > most_lines) throw Error(fmt::format("more than the limit of {} lines", most_lines));
  if (taken_rows + rows.size() == limits_.values)
    throw Error(fmt::format("more than the limit of {} values", limits_.values));
  rows.emplace_back(time, value, index, static_cast<std::uint32_t>(position));
}

}  // namespace lacuna::ingest
