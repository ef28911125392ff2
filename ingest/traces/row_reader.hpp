// Turns the rows of one table into values.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/csv.hpp"
#include "core/error.hpp"
#include "core/measure_registry.hpp"
#include "ingest/text/header.hpp"
#include "ingest/text/unicode.hpp"
#include "ingest/traces/rows.hpp"
#include "ingest/traces/table_layout.hpp"
#include "ingest/traces/values.hpp"

namespace lacuna::ingest {

class RowReader {
 public:
  // If `guarded` is set, a name may have the apostrophe that csv_field puts before a formula.
  RowReader(const TraceContext& context, text::NumberParser numbers, bool guarded, Rows& rows)
      : context_(context),
        values_(numbers, context.options),
        times_(context.options.time_parser()),
        guarded_(guarded),
        rows_(rows) {}

  void set_layout(TableLayout layout, const std::string& input_name) {
    layout_ = std::move(layout);
    if (!layout_.time && !(context_.options.start && context_.bin)) {
      throw Error("the matrices carry no times; give the first with --start and their step with --bin");
    }
    if (!layout_.ignored.empty() && context_.on_warning && !std::exchange(warned_, true)) {
      context_.on_warning(fmt::format("{}: left out {} column(s) that name no pair, such as {}", input_name,
                                      layout_.ignored.size(), text::quote(layout_.ignored.front())));
    }
    if (layout_.likely_measure && context_.on_warning && !std::exchange(warned_, true)) {
      context_.on_warning(
          fmt::format("{0}: the values are read as traffic; if they are {1}, add --measure {1}", input_name,
                      name_of(*layout_.likely_measure)));
    }
    const TableLayout::Ends ends = layout_.ends.value_or(TableLayout::Ends{});
    least_width_ = 1 + std::max({layout_.values.back().index, layout_.time.value_or(0),
                                 layout_.date.value_or(0), ends.origin, ends.destination,
                                 layout_.measure.value_or(0), layout_.estimated.value_or(0)});
  }

  bool fits(Fields row) const {
    return row.size() >= least_width_ &&
           std::ranges::all_of(row.subspan(std::min(layout_.width, row.size())), &std::string_view::empty);
  }

  void learn(Fields row) {
    if (!fits(row)) return;
    if (layout_.time) times_.learn(row[layout_.date.value_or(*layout_.time)]);
    for (const ValueColumn& column : layout_.values) values_.learn(row[column.index]);
  }

  // Whether another reader, which began as a copy of this one, would go on to read numbers and dates alike.
  bool reads_like(const RowReader& other) const {
    return values_.reads_like(other.values_) && times_.reads_like(other.times_);
  }

  void read(Fields row, std::size_t line) {
    const std::size_t before = rows_.rows.size();
    if (!is_total(row)) read(row, line, rows_);
    if (context_.on_reading && rows_.rows.size() / values_between_reports > before / values_between_reports)
      context_.on_reading();
  }

  template <typename Destination>
  void read(Fields row, std::size_t line, Destination& into) {
    if (!fits(row)) {
      throw Error(
          fmt::format("the row has {} fields where the table has {}{}", row.size(), layout_.width,
                      row.size() > layout_.width ? "; a field that holds the delimiter needs quotes" : ""));
    }
    const Timestamp time = time_of(row);

    const Measure measure =
        measure_named(layout_.measure ? row[*layout_.measure] : std::string_view(), context_.options.measure);
    bool any_measured = false;
    if (!layout_.estimated || !is_estimated(row[*layout_.estimated])) {
      const double samples = samples_of(row, measure);
      for (const ValueColumn& column : layout_.values) {
        if (samples == 0) break;  // nothing was probed, whatever the value says
        const auto value = values_.value(row[column.index], measure);
        if (!value) continue;
        any_measured = true;
        into.add(time, layout_.ends ? name_in(row[layout_.ends->origin]) : column.origin,
                 layout_.ends ? name_in(row[layout_.ends->destination]) : column.destination, measure,
                 {*value, std::max(samples, 0.0)}, line);
      }
    }
    if (!any_measured) into.add_missing(time, line);
  }

 private:
  static constexpr std::size_t values_between_reports = std::size_t{1} << 16U;

  static bool is_estimated(std::string_view field) {
    const std::string word = text::plain_name(field);
    if (word.empty() || word == "0" || word == "false" || word == "no") return false;
    if (word == "1" || word == "true" || word == "yes") return true;
    throw Error(fmt::format("estimated is {}, not true, false, 1 or 0", text::quote(field)));
  }

  static Measure measure_named(std::string_view field, Measure otherwise) {
    if (field.empty()) return otherwise;
    if (const auto measure = parse_measure(field)) return *measure;
    if (const auto measure = parse_measure(text::fold_case(text::trim(field)))) return *measure;
    if (const auto measure = parse_measure(text::plain_name(field))) return *measure;
    throw Error(fmt::format("the measure is {}, not {}", text::quote(field), measure_names()));
  }

  // A spreadsheet's row of totals has its label in place of a time, or before an empty one.
  bool is_total(Fields row) const {
    const auto label = std::ranges::find_if_not(row, &std::string_view::empty);
    if (label == row.end() || !text::means_total(*label)) return false;
    const std::size_t time = layout_.time.value_or(row.size());
    return time >= row.size() || row[time].empty() || row[time] == *label;
  }

  std::string_view name_in(std::string_view field) const {
    return guarded_ ? without_formula_guard(field) : field;
  }

  // Negative if the row does not say.
  double samples_of(Fields row, Measure measure) {
    if (measure->kind == MeasureKind::traffic || layout_.samples.empty()) return -1;
    if (layout_.samples.size() > 1) throw Error("several columns are named samples; keep one");
    const std::size_t column = layout_.samples.front();
    return column < row.size() ? values_.samples(row[column]).value_or(-1) : -1;
  }

  Timestamp time_of(Fields row) {
    if (!layout_.time) {
      return context_.options.start.value_or(Timestamp()) +
             context_.bin.value_or(Duration()) * rows_.timeless_matrices++;
    }
    const std::string_view time = text::trim(row[*layout_.time]);
    const bool only_time_of_day = layout_.date && time.substr(0, 3).find(':') != std::string_view::npos;
    const std::function<std::size_t()> series = [this, &row] {
      const auto field = [&](std::optional<std::size_t> column) { return column ? row[*column] : ""; };
      const TableLayout::Ends ends = layout_.ends.value_or(TableLayout::Ends{*layout_.time, *layout_.time});
      return std::hash<std::string>{}(
          fmt::format("{}\n{}\n{}", row[ends.origin], row[ends.destination], field(layout_.measure)));
    };
    return only_time_of_day ? times_.parse(fmt::format("{} {}", row[*layout_.date], time), series)
                            : times_.parse(time, series);
  }

  const TraceContext& context_;
  ValueReader values_;
  text::TimeParser times_;
  bool guarded_;
  Rows& rows_;
  TableLayout layout_;
  std::size_t least_width_ = 0;

  bool warned_ = false;
};

}  // namespace lacuna::ingest
