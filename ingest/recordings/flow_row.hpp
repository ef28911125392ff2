// One row of a flow log, by the names that nfdump, GoFlow2 and pmacct give its fields.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/text/header.hpp"
#include "ingest/text/time_parser.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::recordings {

struct FlowRow {
  wire::Address exporter;
  std::optional<Timestamp> received;
  wire::Flow flow;
  std::uint64_t reverse_bytes = 0;
  std::uint64_t reverse_packets = 0;
};

// Every failure is an Error with the cause, but not the place.
class FlowRowParser {
 public:
  // This costs little if the names are those of the last call.
  void set_names(text::Fields names);
  // Whether the names are those of flows, and not of a trace.
  bool names_flows() const;
  // Whether the row is pmacct's, whose log also has rows that mark where a batch begins and ends.
  bool is_pmacct(text::Fields fields) const;
  bool is_marker(text::Fields fields) const;

  FlowRow parse(text::Fields fields);

 private:
  enum LogColumn : std::uint8_t {
    source,
    destination,
    bgp_next_hop,
    ip_next_hop,
    exporter,
    bytes,
    packets,
    reverse_bytes,
    reverse_packets,
    sampling_rate,
    start,
    end,
    coarse_start,
    coarse_end,
    duration,
    received,
    period,
    source_as,
    destination_as,
    input_interface,
    output_interface,
    source_port,
    destination_port,
    protocol,
    tcp_flags,
    direction,
    forwarding_status,
    event,
    column_count
  };

  std::string_view text(LogColumn column) const;
  [[noreturn]] void refuse(LogColumn column, std::string_view wanted) const;
  wire::Address address(LogColumn column) const;
  template <class Number>
  Number number(LogColumn column) const;
  std::uint16_t port(LogColumn column) const;
  std::uint8_t read_protocol() const;
  std::uint8_t read_tcp_flags() const;
  std::optional<Timestamp> time(LogColumn column);
  void read_times(FlowRow& row);

  std::vector<std::string> names_;
  std::array<std::optional<std::size_t>, column_count> positions_;
  text::Fields fields_;  // of the row being parsed
  text::TimeParser times_;
};

}  // namespace lacuna::recordings
