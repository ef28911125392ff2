// One field as a duration, a time, a number and a name, and whether what we write of it reads back.
#include <string>

#include "core/csv.hpp"
#include "core/time.hpp"
#include "ingest/text/csv_reader.hpp"
#include "ingest/text/number_parser.hpp"
#include "ingest/text/time_parser.hpp"
#include "tests/fuzz/fuzz.hpp"

void lacuna::fuzz::run(std::string_view input) {
  if (const auto duration = parse_duration(input)) {
    require(parse_duration(format_duration(*duration)) == duration, "a duration reads back");
  }
  if (const auto time = parse_time(input)) {
    require(parse_time(format_time(*time)) == std::chrono::floor<std::chrono::seconds>(*time),
            "a time reads back");
  }
  text::time_in_file_name(input);
  require(text::is_utf8(text::quote(input)), "a message is UTF-8");

  const std::string line = "name," + csv_field(input) + "\n";
  text::File csv = text::File::from_memory("line", line);
  text::CsvReader reader(csv, ',');
  require(reader.next() && reader.fields().size() == 2 && without_formula_guard(reader.fields()[1]) == input,
          "a name reads back");

  for (const auto mark : {text::DecimalMark::point, text::DecimalMark::comma}) {
    require(std::isfinite(text::NumberParser(std::nullopt, mark).parse(input).value_or(0)),
            "a number is finite");
  }
  text::TimeParser().parse(input);
}
