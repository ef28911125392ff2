// How to read a trace where the file itself does not say. docs/traces.md describes each as a flag.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/measure.hpp"
#include "core/time.hpp"
#include "core/workers.hpp"
#include "ingest/text/number_parser.hpp"
#include "ingest/text/time_parser.hpp"

namespace lacuna::ingest {

// What becomes of several values for one pair at one time.
enum class Duplicates { refuse, first, last, sum, mean };

struct TraceLimits {
  std::size_t name_bytes = 1024;
  std::size_t nodes = 1'000'000;
  std::size_t pairs = 20'000'000;  // a pair counts once for each measure
  std::size_t values = 2'000'000'000;
  std::size_t memory_rows = 4'000'000;  // further rows in order of time wait in a temporary file
  std::int64_t bins = 10'000'000;       // from the first to the last, measured or not
  std::size_t xml_bytes = std::size_t{64} << 20U;
};

struct TraceOptions {
  Measure measure = Measure::value;  // of the rows that name none
  std::string encoding;
  std::optional<char> delimiter;
  std::optional<text::DecimalMark> decimal;
  std::optional<text::DateOrder> date_order;
  TimeZone timezone;                 // of the times that name none
  std::vector<std::string> missing;  // what stands for a missing value, besides an empty cell
  Duplicates duplicates = Duplicates::refuse;

  std::string time_column;
  std::string origin_column;
  std::string destination_column;
  std::string value_column;
  std::string pair_separator;      // in the names of a column a pair
  std::vector<std::string> nodes;  // of a flattened matrix, in its order
  std::optional<Timestamp> start;  // of flattened matrices that carry no times

  TraceLimits limits;
  Workers workers;  // for a long CSV file

  text::TimeParser time_parser() const { return text::TimeParser(date_order, timezone); }
};

struct TraceContext {
  const TraceOptions& options;
  std::optional<Duration> bin;
  // Both may be empty. The first is called now and then while reading.
  std::function<void()> on_reading;
  std::function<void(const std::string&)> on_warning;
};

}  // namespace lacuna::ingest
