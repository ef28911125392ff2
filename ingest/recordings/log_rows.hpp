// The rows of a flow log as names and fields, however they are written: in a table, as JSON objects, as
// name=value pairs, or as tuples within Azure's JSON.
#pragma once

#include <cstddef>
#include <memory>

#include "ingest/text/file.hpp"
#include "ingest/text/header.hpp"

namespace lacuna::recordings {

class LogRows {
 public:
  virtual ~LogRows() = default;

  // Whether they are flows. It reads as little as it can, and nothing else is to be called afterwards.
  virtual bool are_flows() = 0;

  // Moves to the next row, past headers, comments and totals. Throws Error.
  virtual bool next() = 0;
  virtual text::Fields names() const = 0;
  virtual text::Fields fields() const = 0;
  virtual std::size_t line() const = 0;
};

// How much of a log tells how it is written.
inline constexpr std::size_t log_head_bytes = std::size_t{16} << 10U;

std::unique_ptr<LogRows> open_log_rows(text::File& input);

}  // namespace lacuna::recordings
