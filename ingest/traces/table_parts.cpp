#include "ingest/traces/table_parts.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

namespace lacuna::ingest {
namespace {

// Beyond its first bytes, a table is read in stretches of this many parts.
constexpr std::size_t parts_per_stretch = 32;
constexpr std::size_t first_bytes = std::size_t{256} << 10U;

// Stretches take several times their size in memory, so they grow with the table.
std::size_t part_bytes_at(std::uint64_t position) {
  constexpr std::uint64_t stretches_behind = 8;
  constexpr std::uint64_t least = 16 << 10U;
  constexpr std::uint64_t most = 256 << 10U;
  return std::clamp(std::bit_floor(position / stretches_behind / parts_per_stretch), least, most);
}

// Some lines of a long table, read on another core in the hope that they hold nothing new: no series that the
// table has not had, no fault, and nothing that settles how its numbers or dates are written.
struct TablePart {
  // Throws Error if they do.
  void add(Timestamp time, std::string_view origin, std::string_view destination, Measure measure,
           SampledValue value, std::size_t line) {
    const std::uint32_t series =
        known->find(origin, destination, measure, rows.empty() ? Row::no_series : rows.back().series);
    if (series == Row::no_series || value.samples > 0) throw Error("this needs the whole table");
    rows.emplace_back(time, value.value, series, static_cast<std::uint32_t>(line));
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

// The rows of parts that were read well. They join the table while the next stretch is read.
class WaitingRows {
 public:
  WaitingRows(Rows& rows, const TraceContext& context) : rows_(rows), context_(context) {}

  // Returns false, and takes none, if they would pass a limit.
  bool take(TablePart& part, std::size_t first_line) {
    if (!part.lines || !rows_.has_room(row_count_ + part.rows.size(), first_line + *part.lines)) return false;
    row_count_ += part.rows.size();
    Run& run = runs_.at(run_count_++);
    run.rows.swap(part.rows);
    run.first_line = first_line;
    return true;
  }

  // One part at a time, so that its rows are still in the cache when they are passed on.
  void hand_on() {
    for (Run& run : std::span(runs_).first(std::exchange(run_count_, 0))) {
      rows_.append(run.rows, run.first_line);
      if (context_.on_reading) context_.on_reading();
    }
    row_count_ = 0;
  }

 private:
  struct Run {
    std::vector<Row> rows;
    std::size_t first_line = 0;
  };

  Rows& rows_;
  const TraceContext& context_;
  std::array<Run, parts_per_stretch> runs_;
  std::size_t run_count_ = 0;
  std::size_t row_count_ = 0;
};

// Returns false at the end of the table.
bool read_stretch(text::File& input, text::CsvReader& reader, const RowReader& table,
                  const std::function<bool()>& read_next, const TraceContext& context,
                  std::vector<TablePart>& parts, WaitingRows& waiting) {
  reader.skip(0, 0);
  const std::size_t part_bytes = part_bytes_at(reader.position());
  const std::size_t stretch_bytes = parts.size() * part_bytes;
  input.make_room(2 * stretch_bytes);
  std::string_view ahead = input.peek(stretch_bytes);
  std::uint64_t first_byte = reader.position();
  for (TablePart& part : parts) {
    part.text = ahead.substr(0, ahead.substr(0, part_bytes).rfind('\n') + 1);
    part.first_byte = std::exchange(first_byte, first_byte + part.text.size());
    ahead.remove_prefix(part.text.size());
  }
  // Meanwhile one core hands on the rows of the last stretch, and another fetches the next.
  context.options.workers.for_each(parts.size() + 2, 1, [&](std::size_t turn) {
    if (turn == 0) {
      waiting.hand_on();
    } else if (turn <= parts.size()) {
      TablePart own = std::move(parts[turn - 1]);  // neighbours share a cache line
      own.read(table, reader.delimiter());
      parts[turn - 1] = std::move(own);
    } else {
      input.read_ahead(2 * stretch_bytes);
    }
  });
  for (TablePart& part : parts) {
    reader.skip(0, 0);
    // A part that begins inside quotes is no run of records, and the reader will have passed its first byte.
    if (part.lines && reader.position() == part.first_byte && waiting.take(part, reader.line())) {
      reader.skip(part.text.size(), *part.lines);
      continue;
    }
    waiting.hand_on();
    const std::uint64_t end = part.first_byte + (part.text.empty() ? part_bytes : part.text.size());
    while (reader.position() < end) {
      if (!read_next()) return false;
    }
  }
  return true;
}

}  // namespace

void read_in_parts(text::File& input, text::CsvReader& reader, const RowReader& table,
                   const std::function<bool()>& read_next, const TraceContext& context, Rows& rows) {
  while (reader.position() < first_bytes) {
    if (!read_next()) return;
  }
  std::vector<TablePart> parts(parts_per_stretch, {.known = &rows});
  WaitingRows waiting(rows, context);
  for (bool goes_on = true; goes_on;)
    goes_on = read_stretch(input, reader, table, read_next, context, parts, waiting);
}

}  // namespace lacuna::ingest
