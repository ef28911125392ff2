// CSV and JSON traces. Both are tables: a JSON object is a row that carries its own header.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/csv_reader.hpp"
#include "ingest/text/header.hpp"
#include "ingest/text/json_reader.hpp"
#include "ingest/traces/readers.hpp"
#include "ingest/traces/row_reader.hpp"
#include "ingest/traces/table_layout.hpp"
#include "ingest/traces/table_parts.hpp"

namespace lacuna::ingest {
namespace {

using text::DecimalMark;

constexpr std::size_t most_title_rows = 100;
constexpr std::size_t look_ahead_bytes = std::size_t{256} << 10U;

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
    // Matrices without times have to be counted in turn.
    if (has_times) {
      read_in_parts(input, reader, table, read_next, context, rows);
    } else {
      for (bool goes_on = true; goes_on;) goes_on = read_next();
    }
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
