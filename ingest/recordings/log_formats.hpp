// The formats of flow log, each as a table of its columns. docs/flow-logs.md lists them for users.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/time.hpp"

namespace lacuna::recordings {

namespace column {
enum Column : std::uint8_t {
  source,
  destination,
  source_port,
  destination_port,
  protocol,
  tcp_flags,
  bytes,
  packets,
  reverse_bytes,
  reverse_packets,
  sampling_rate,
  start,
  end,
  duration,
  received,
  period,  // the time of a flow that has no other
  exporter,
  next_hop,
  source_as,
  destination_as,
  input_interface,
  output_interface,
  direction,
  forwarding_status,
  observer,  // where it was logged; all such fields count together
  count
};
}  // namespace column

// Names and values are parted by spaces, and match whatever their case and punctuation. Of several names, the
// first that has a value in the row counts.
struct ColumnSpec {
  column::Column column;
  std::string_view names;
};

enum class Mark : std::uint8_t {
  identifies,  // the log is of this format, whatever other columns it has
  no_flow,
  gap,  // records are missing here
  dropped,
  ended,
  sflow,
};

// What a row means if a field of one of these names has one of these values.
struct MarkSpec {
  Mark mark;
  std::string_view names;
  std::string_view values;
};

struct LogFormat {
  std::string_view name;
  std::span<const ColumnSpec> columns;
  std::span<const MarkSpec> marks;
  // It passes on routers' records. Each row then has a count, and a start that may be older than that count.
  bool is_collector = false;
  std::uint64_t least_sampling_rate = 1;  // a lower one means that none is known
  bool reverse_may_be_leaving = false;  // its columns for the way back also hold the counts after forwarding
  bool payload_only = false;
  bool logs_both_ends = false;
  bool ends_sample_apart =
      false;                    // so that they agree on the traffic between two hosts, but not on its flows
  Duration update_interval{0};  // if set, a row has the counts since the flow's last row, and no start
};

std::span<const LogFormat> log_formats();

// The names of the fields of rows that come with none.
inline constexpr std::string_view aws_default_fields =
    "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action "
    "log-status";
// The first two are from the record around the tuple. Only a security group's tuple has a decision, which
// moves its state along to where a virtual network's has its encryption.
inline constexpr std::string_view azure_tuple_fields =
    "logged-by mac tuple-time source-ip destination-ip source-port destination-port protocol direction "
    "state-or-decision encryption-or-state packets-sent bytes-sent packets-received bytes-received";

}  // namespace lacuna::recordings
