// Which column of a table holds what, told from its header or its first row.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/text/header.hpp"
#include "ingest/traces/options.hpp"

namespace lacuna::ingest {

using text::Fields;

// A column of values. In a wide table it belongs to one pair; in a long one the names are empty.
struct ValueColumn {
  std::size_t index = 0;
  std::string origin;
  std::string destination;
};

struct TableLayout {
  struct Ends {
    std::size_t origin = 0;
    std::size_t destination = 0;
  };

  std::size_t width = 0;            // a row has nothing beyond this many fields
  std::optional<std::size_t> time;  // empty: the rows follow each other from TraceOptions::start
  std::optional<std::size_t> date;  // where the time column has only the time of day
  std::optional<Ends> ends;         // only in a long table
  std::optional<std::size_t> measure;
  std::optional<std::size_t> estimated;
  std::vector<std::size_t> samples;  // the columns of this name in a long table; traffic ignores them
  std::vector<ValueColumn> values;
  std::vector<std::string> ignored;  // the columns of a wide table that name no pair
  // The measure, other than traffic, that the value column is named for though its rows are not in it.
  std::optional<Measure> likely_measure;
};

// Each returns nothing if the row is not of its kind, and throws Error, with the cause, if it is ambiguous.
std::optional<TableLayout> layout_of_header(Fields names, const TraceOptions& options);
std::optional<TableLayout> layout_of_data(Fields row, const TraceOptions& options);

// Says why layout_of_header finds no layout in these names, and what would help.
std::string why_not_a_header(Fields names, const TraceOptions& options);

}  // namespace lacuna::ingest
