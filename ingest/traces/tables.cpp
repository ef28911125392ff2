// CSV and JSON traces. Both are tables: a JSON object is a row that carries its own header.
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "core/csv.hpp"
#include "core/error.hpp"
#include "core/measure_registry.hpp"
#include "ingest/text/csv_reader.hpp"
#include "ingest/text/header.hpp"
#include "ingest/text/json_reader.hpp"
#include "ingest/text/unicode.hpp"
#include "ingest/traces/readers.hpp"
#include "ingest/traces/table_layout.hpp"
#include "ingest/traces/values.hpp"

namespace lacuna::ingest {
namespace {

using text::DecimalMark;

constexpr std::size_t most_title_rows = 100;
constexpr std::size_t look_ahead_bytes = std::size_t{256} << 10U;
constexpr std::size_t values_between_reports = std::size_t{1} << 16U;

// Beyond its first stretch, a table is read in this many parts at a time, each of about this size.
constexpr std::size_t parts_per_stretch = 32;
constexpr std::size_t part_bytes = std::size_t{256} << 10U;

// Adds the name of the input and the line to errors that have only a cause.
template <typename Reader, typename Work>
void with_place(const Reader& reader, const Work& work) {
  try {
    work();
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    reader.fail(error.what());
  }
}

bool is_estimated(std::string_view field) {
  const std::string word = text::plain_name(field);
  if (word.empty() || word == "0" || word == "false" || word == "no") return false;
  if (word == "1" || word == "true" || word == "yes") return true;
  throw Error(fmt::format("estimated is {}, not true, false, 1 or 0", text::quote(field)));
}

Measure measure_named(std::string_view field, Measure otherwise) {
  if (field.empty()) return otherwise;
  if (const auto measure = parse_measure(field)) return *measure;
  if (const auto measure = parse_measure(text::fold_case(text::trim(field)))) return *measure;
  if (const auto measure = parse_measure(text::plain_name(field))) return *measure;
  throw Error(fmt::format("the measure is {}, not {}", text::quote(field), measure_names()));
}

// Turns the rows of one table into values.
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
      const std::optional<double> samples = samples_of(row, measure);
      for (const ValueColumn& column : layout_.values) {
        if (samples == 0) break;  // nothing was probed, whatever the value says
        const auto value = values_.value(row[column.index], measure);
        if (!value) continue;
        any_measured = true;
        into.add(time, layout_.ends ? name_in(row[layout_.ends->origin]) : column.origin,
                 layout_.ends ? name_in(row[layout_.ends->destination]) : column.destination, measure,
                 {*value, samples.value_or(0)}, line);
      }
    }
    if (!any_measured) into.add_missing(time, line);
  }

 private:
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

  std::optional<double> samples_of(Fields row, Measure measure) {
    if (measure->kind == MeasureKind::traffic || layout_.samples.empty()) return std::nullopt;
    if (layout_.samples.size() > 1) throw Error("several columns are named samples; keep one");
    const std::size_t column = layout_.samples.front();
    return column < row.size() ? values_.samples(row[column]) : std::nullopt;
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

std::size_t filled_count(Fields row) {
  return row.size() - std::ranges::count_if(row, &std::string_view::empty);
}

// Passes over titles, and leaves the reader before the first row of data. Empty for an empty file.
std::optional<TableLayout> find_table(text::CsvReader& reader, const std::string& input_name,
                                      const TraceOptions& options) {
  // The likeliest header among the rows passed over is the first of the fullest. Spaces make prose
  // look like a row, so that counts for little.
  std::size_t header_line = 0;
  std::size_t header_fields = 0;
  std::size_t previous_words = 0;
  std::string cause;
  for (std::size_t row = 0; reader.next(); ++row) {
    if (row > most_title_rows) {
      cause += fmt::format(". No header follows within the limit of {} title rows", most_title_rows);
      break;
    }
    const Fields fields = reader.fields();
    if (auto layout = layout_of_header(fields, options)) return layout;
    if (auto layout = layout_of_data(fields, options)) {
      // Below a header that we could not read, the order of the columns is unknown.
      if (header_fields + 1 >= layout->width ||
          (reader.delimiter() == ' ' && previous_words == layout->width))
        break;
      reader.unread();
      return layout;
    }
    const bool is_prose = reader.delimiter() == ' ' || fields.front().starts_with('#');
    previous_words = reader.delimiter() == ' ' && !fields.front().starts_with('#') ? filled_count(fields) : 0;
    if (const std::size_t count = is_prose ? 1 : filled_count(fields); count > header_fields) {
      header_line = reader.line();
      header_fields = count;
      cause = why_not_a_header(fields, options);
    }
    if (filled_count(fields) > 2 && !is_prose && text::looks_like_time(fields.front())) break;
  }
  if (cause.empty()) return std::nullopt;
  throw InputError(input_name, header_line, cause);
}

// Lets later rows settle what the first leave in doubt: the decimal mark, and the order of day and month.
void look_ahead(text::File& input, char delimiter, RowReader& table) {
  const std::string_view ahead = input.peek(look_ahead_bytes);
  const std::string_view whole_lines =
      ahead.size() < look_ahead_bytes ? ahead : ahead.substr(0, ahead.find_last_of("\r\n") + 1);
  try {
    text::File sample = text::File::from_memory(input.name(), whole_lines);
    for (text::CsvReader reader(sample, delimiter); reader.next();) table.learn(reader.fields());
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a real fault is met again, at its true line
  }
}

// Some lines of a long table, read on another core in the hope that they hold nothing new: no series that the
// table has not had, no fault, and nothing that settles how its numbers or dates are written.
struct TablePart {
  // Throws Error if they do.
  void add(Timestamp time, std::string_view origin, std::string_view destination, Measure measure,
           SampledValue value, std::size_t line) {
    const std::optional<std::uint32_t> series =
        known->find(origin, destination, measure, rows.empty() ? Row::no_series : rows.back().series);
    if (!series || value.samples > 0) throw Error("this needs the whole table");
    rows.push_back({time, value.value, *series, static_cast<std::uint32_t>(line)});
  }
  void add_missing(Timestamp time, std::size_t line) {
    if (rows.empty() || rows.back().time != time)
      rows.push_back({time, 0, Row::no_series, static_cast<std::uint32_t>(line)});
  }

  void read(const RowReader& table, char delimiter) {
    rows.clear();
    lines.reset();
    // Other first bytes could pass for a byte-order mark, or for compression.
    if (text.empty() || static_cast<signed char>(text.front()) < ' ' || text.front() == '(' ||
        text.front() == '+')
      return;
    try {
      text::File input = text::File::from_memory({}, text);
      text::CsvReader reader(input, delimiter);
      RowReader own = table;
      while (reader.next()) own.read(reader.fields(), reader.line(), *this);
      if (own.reads_like(table)) lines = reader.line() - 1;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the lines are read again in turn, which finds
                              // the true cause
    }
  }

  const Rows* known = nullptr;
  std::string_view text;  // valid only until the input is read on
  std::uint64_t first_byte = 0;
  std::vector<Row> rows;
  std::optional<std::size_t> lines;  // empty if the hope failed
};

// Reads the next stretch of a table on all cores, and returns false at its end. `read_next` reads one record
// in turn.
bool read_stretch(text::File& input, text::CsvReader& reader, const RowReader& table,
                  const std::function<bool()>& read_next, const TraceContext& context,
                  std::vector<TablePart>& parts, Rows& rows) {
  const std::size_t stretch_bytes = parts.size() * part_bytes;
  reader.skip(0, 0);
  input.make_room(2 * stretch_bytes);
  std::string_view ahead = input.peek(stretch_bytes);
  std::uint64_t first_byte = reader.position();
  for (TablePart& part : parts) {
    part.known = &rows;
    part.text = ahead.substr(0, ahead.substr(0, part_bytes).rfind('\n') + 1);
    part.first_byte = std::exchange(first_byte, first_byte + part.text.size());
    ahead.remove_prefix(part.text.size());
  }
  // Meanwhile one core fetches the next stretch, and another hands on the rows of the last.
  context.options.workers.for_each(parts.size() + 2, 1, [&](std::size_t turn) {
    if (turn == 0) {
      input.read_ahead(2 * stretch_bytes);
    } else if (turn <= parts.size()) {
      TablePart own = std::move(parts[turn - 1]);  // neighbours share a cache line
      own.read(table, reader.delimiter());
      parts[turn - 1] = std::move(own);
    } else if (context.on_reading) {
      context.on_reading();
    }
  });
  for (TablePart& part : parts) {
    reader.skip(0, 0);
    // A part that begins inside quotes is no run of records, and the reader will have passed its first byte.
    if (part.lines && reader.position() == part.first_byte && rows.append(part.rows, reader.line())) {
      reader.skip(part.text.size(), *part.lines);
      continue;
    }
    const std::uint64_t end = part.first_byte + (part.text.empty() ? part_bytes : part.text.size());
    while (reader.position() < end) {
      if (!read_next()) return false;
    }
  }
  return true;
}

}  // namespace

void read_csv_trace(text::File& input, const TraceContext& context, Rows& rows) {
  text::CsvReader reader(input, context.options.delimiter);
  with_place(reader, [&] {
    std::optional<TableLayout> layout = find_table(reader, input.name(), context.options);
    if (!layout) return;
    reader.keep_delimiter();
    // Without times, a matrix in which nothing was measured still takes up its bin.
    if (!layout->time) reader.keep_empty_rows();
    const bool has_header = layout_of_header(reader.fields(), context.options).has_value();
    const std::vector<std::string> header(reader.fields().begin(), reader.fields().end());
    const DecimalMark usual = reader.delimiter() == ';' ? DecimalMark::comma : DecimalMark::point;
    RowReader table(context, text::NumberParser(context.options.decimal, usual), true, rows);
    const bool has_times = layout->time.has_value();
    table.set_layout(std::move(*layout), input.name());
    if (!reader.next()) return;
    reader.unread();
    look_ahead(input, reader.delimiter(), table);
    const auto read_next = [&] {
      if (!reader.next()) return false;
      const Fields fields = reader.fields();
      // Files that were joined end to end repeat their header.
      const bool is_header = has_header && std::ranges::equal(fields, header);
      const bool is_comment = fields.front().starts_with('#') && !table.fits(fields);
      if (!is_header && !is_comment) table.read(fields, reader.line());
      return true;
    };
    while (!has_times || reader.position() < parts_per_stretch * part_bytes) {
      if (!read_next()) return;
    }
    std::vector<TablePart> parts(parts_per_stretch);
    for (bool goes_on = true; goes_on;)
      goes_on = read_stretch(input, reader, table, read_next, context, parts, rows);
  });
}

void read_json_trace(text::File& input, const TraceContext& context, Rows& rows) {
  text::JsonReader reader(input);
  RowReader table(context, text::NumberParser(DecimalMark::point, DecimalMark::point), false, rows);
  std::vector<std::string> keys;
  with_place(reader, [&] {
    while (reader.next()) {
      if (keys.empty() || !std::ranges::equal(reader.keys(), keys)) {
        std::optional<TableLayout> layout = layout_of_header(reader.keys(), context.options);
        if (!layout) throw Error(why_not_a_header(reader.keys(), context.options));
        table.set_layout(std::move(*layout), input.name());
        keys.assign(reader.keys().begin(), reader.keys().end());
      }
      table.read(reader.fields(), reader.line());
    }
  });
}

}  // namespace lacuna::ingest
