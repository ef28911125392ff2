// One row of a flow log, read by its format's table of columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/recordings/log_layout.hpp"
#include "ingest/text/number_parser.hpp"
#include "ingest/text/time_parser.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::recordings {

struct FlowRow {
  wire::Address exporter;
  std::uint32_t observer = 0;  // as in wire::LoggedFlow
  std::optional<Timestamp> received;
  wire::Flow flow;
  std::uint64_t reverse_bytes = 0;
  std::uint64_t reverse_packets = 0;
  bool ended = false;
};

// Every failure is an Error with the cause, but not the place.
class FlowRowParser {
 public:
  explicit FlowRowParser(text::TimeParser times) : times_(std::move(times)) {}

  // Empty for a row that is no flow. The first row decides the format.
  std::optional<FlowRow> parse(text::Fields names, text::Fields fields);

  // Only once a row has been parsed.
  const LogFormat& format() const { return layout_->format(); }
  const std::set<std::string_view>& warnings() const { return warnings_; }

 private:
  struct LogField {
    std::string_view name;
    std::string_view text;
  };

  void use_names(text::Fields names);
  LogField field(column::Column column) const;
  [[noreturn]] static void refuse(const LogField& field, std::string_view wanted);
  wire::Address address(column::Column column) const;
  template <class Number>
  Number number(column::Column column);
  std::optional<double> spelt_out_count(std::string_view text);
  std::uint16_t port(column::Column column);
  std::uint32_t observer();
  void read_counts(FlowRow& row);
  void read_path(wire::Flow& flow);
  std::optional<Timestamp> time(column::Column column);
  void read_times(FlowRow& row);

  // The objects of one JSON log have a few sets of keys, in any order.
  std::map<std::vector<std::string>, LogLayout> layouts_;
  const LogLayout* layout_ = nullptr;
  text::Fields fields_;  // of the row being parsed
  text::TimeParser times_;
  std::optional<text::DecimalMark> decimal_mark_;
  std::set<std::string_view> warnings_;
};

}  // namespace lacuna::recordings
