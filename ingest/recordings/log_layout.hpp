// Where a format's columns stand among the fields of a log.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "ingest/recordings/log_formats.hpp"
#include "ingest/text/header.hpp"

namespace lacuna::recordings {

class LogLayout {
 public:
  // Throws Error if two fields have a name that the format uses.
  LogLayout(const LogFormat& format, text::Fields names);

  const LogFormat& format() const { return *format_; }
  const std::vector<std::string>& names() const { return names_; }
  // The best first.
  const std::vector<std::size_t>& positions(column::Column column) const { return positions_[column]; }

  bool has_mark(Mark mark, text::Fields row) const;

 private:
  struct PlacedMark {
    Mark mark;
    std::size_t position = 0;
    std::vector<std::string> values;  // as text::plain_name spells them
  };

  const LogFormat* format_;
  std::vector<std::string> names_;
  std::array<std::vector<std::size_t>, column::count> positions_;
  std::vector<PlacedMark> marks_;
};

// The format of a log with these names and, if it is at hand, this first row. Null if there is none.
const LogFormat* find_log_format(text::Fields names, text::Fields row = {});

// For a header that is neither a flow log's nor a trace's: advice if it looks like the former, or else
// nothing.
std::string why_not_a_flow_log(text::Fields names);

}  // namespace lacuna::recordings
