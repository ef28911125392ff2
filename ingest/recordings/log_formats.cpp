#include "ingest/recordings/log_formats.hpp"

#include <chrono>

namespace lacuna::recordings {
namespace {

// These are the names in its CSV before and since version 1.7.5, and in its JSON.
constexpr ColumnSpec nfdump_columns[]{
    {column::source, "sa srcAddr src4_addr src6_addr"},
    {column::destination, "dstXIP dst4_xlt_ip dst6_xlt_ip da dstAddr dst4_addr dst6_addr"},
    {column::source_port, "sp srcPort"},
    {column::destination_port, "dp dstPort"},
    {column::protocol, "pr proto"},
    {column::tcp_flags, "flg flags tcp_flags"},
    {column::bytes, "ibyt inBytes bytes"},
    {column::packets, "ipkt inPackets packets"},
    {column::reverse_bytes, "obyt outBytes"},
    {column::reverse_packets, "opkt outPackets"},
    {column::sampling_rate, "sampling_rate"},
    {column::start, "ts firstSeen first t_first"},
    {column::end, "te lastSeen last t_last"},
    {column::duration, "td duration"},
    {column::received, "tr received"},
    {column::exporter, "ra routerIP ip4_router ip6_router"},
    {column::next_hop, "nhb bgpNextIP bgp4_next_hop bgp6_next_hop nh nextIP ip4_next_hop ip6_next_hop"},
    {column::source_as, "sas srcAS"},
    {column::destination_as, "das dstAS"},
    {column::input_interface, "in input input_snmp"},
    {column::output_interface, "out output output_snmp"},
    {column::direction, "dir direction"},
    {column::forwarding_status, "fwd fwdStatus"},
};
constexpr MarkSpec nfdump_marks[]{{Mark::dropped, "event event_id", "3 DENIED"}};

// Version 1 has seconds beside milliseconds, and may leave the latter at zero.
constexpr ColumnSpec goflow2_columns[]{
    {column::source, "src_addr"},
    {column::destination, "dst_addr"},
    {column::source_port, "src_port"},
    {column::destination_port, "dst_port"},
    {column::protocol, "proto"},
    {column::tcp_flags, "tcp_flags"},
    {column::bytes, "bytes"},
    {column::packets, "packets"},
    {column::sampling_rate, "sampling_rate"},
    {column::start, "time_flow_start_ns TimeFlowStartMs TimeFlowStart"},
    {column::end, "time_flow_end_ns TimeFlowEndMs TimeFlowEnd"},
    {column::received, "time_received_ns TimeReceived"},
    {column::exporter, "sampler_address"},
    {column::next_hop, "bgp_next_hop next_hop"},
    {column::source_as, "src_as"},
    {column::destination_as, "dst_as"},
    {column::input_interface, "in_if"},
    {column::output_interface, "out_if"},
    {column::direction, "flow_direction"},
    {column::forwarding_status, "forwarding_status"},
};
constexpr MarkSpec goflow2_marks[]{{Mark::sflow, "type", "SFLOW_5"}};

// Its JSON has the names in lower case, and its tables those in upper case.
constexpr ColumnSpec pmacct_columns[]{
    {column::source, "ip_src SRC_IP net_src SRC_NET"},
    {column::destination, "post_nat_ip_dst POST_NAT_DST_IP ip_dst DST_IP net_dst DST_NET"},
    {column::source_port, "port_src SRC_PORT"},
    {column::destination_port, "port_dst DST_PORT"},
    {column::protocol, "ip_proto PROTOCOL"},
    {column::tcp_flags, "tcp_flags"},
    {column::bytes, "bytes"},
    {column::packets, "packets"},
    {column::sampling_rate, "sampling_rate"},
    {column::start, "timestamp_start timestamp_min"},
    {column::end, "timestamp_end timestamp_max"},
    {column::received, "timestamp_arrival"},
    {column::period, "stamp_inserted"},
    {column::exporter, "peer_ip_src PEER_SRC_IP"},
    {column::next_hop, "peer_ip_dst PEER_DST_IP"},
    {column::source_as, "as_src SRC_AS"},
    {column::destination_as, "as_dst DST_AS"},
    {column::input_interface, "iface_in IN_IFACE"},
    {column::output_interface, "iface_out OUT_IFACE"},
    {column::direction, "sampling_direction"},
    {column::forwarding_status, "fwd_status"},
};
constexpr MarkSpec pmacct_marks[]{
    {Mark::identifies, "event_type", "purge purge_init purge_close"},
    {Mark::no_flow, "event_type", "purge_init purge_close"},
    {Mark::dropped, "fw_event", "3"},
};

// Where a packet only passes through an interface, srcaddr or dstaddr is that interface's own.
constexpr ColumnSpec aws_columns[]{
    {column::source, "pkt-srcaddr srcaddr"},
    {column::destination, "pkt-dstaddr dstaddr"},
    {column::source_port, "srcport"},
    {column::destination_port, "dstport"},
    {column::protocol, "protocol"},
    {column::tcp_flags, "tcp-flags"},
    {column::bytes, "bytes"},
    {column::packets, "packets"},
    {column::start, "start"},
    {column::end, "end"},
    {column::observer, "interface-id instance-id subnet-id tgw-attachment-id flow-direction"},
};
constexpr MarkSpec aws_marks[]{
    {Mark::dropped, "action", "REJECT"},
    {Mark::no_flow, "log-status", "NODATA"},
    {Mark::gap, "log-status", "SKIPDATA"},
};

// These are the names in a whole log entry, and in its payload alone.
constexpr ColumnSpec google_columns[]{
    {column::source, "jsonPayload.connection.src_ip connection.src_ip"},
    {column::destination, "jsonPayload.connection.dest_ip connection.dest_ip"},
    {column::source_port, "jsonPayload.connection.src_port connection.src_port"},
    {column::destination_port, "jsonPayload.connection.dest_port connection.dest_port"},
    {column::protocol, "jsonPayload.connection.protocol connection.protocol"},
    {column::bytes, "jsonPayload.bytes_sent bytes_sent jsonPayload.bytes_dropped bytes_dropped"},
    {column::packets, "jsonPayload.packets_sent packets_sent jsonPayload.packets_dropped packets_dropped"},
    {column::start, "jsonPayload.start_time start_time"},
    {column::end, "jsonPayload.end_time end_time"},
    {column::period, "timestamp"},
    {column::observer, "jsonPayload.reporter reporter"},
};
constexpr MarkSpec google_marks[]{
    {Mark::identifies, "jsonPayload.reporter", "SRC DEST SRC_GATEWAY DEST_GATEWAY"},
    {Mark::dropped, "jsonPayload.disposition disposition", "DROPPED"},
};

constexpr ColumnSpec azure_columns[]{
    {column::source, "source-ip"},
    {column::destination, "destination-ip"},
    {column::source_port, "source-port"},
    {column::destination_port, "destination-port"},
    {column::protocol, "protocol"},
    {column::bytes, "bytes-sent"},
    {column::packets, "packets-sent"},
    {column::reverse_bytes, "bytes-received"},
    {column::reverse_packets, "packets-received"},
    {column::end, "tuple-time"},
    {column::observer, "logged-by mac direction"},
};
constexpr MarkSpec azure_marks[]{
    {Mark::dropped, "state-or-decision", "D"},
    {Mark::dropped, "encryption-or-state", "NX_SW_NOT_READY NX_NOT_ACCEPTED NX_NOT_SUPPORTED"},
    {Mark::ended, "state-or-decision encryption-or-state", "E"},
};

// orig_bytes and resp_bytes are left alone: they are worked out from sequence numbers, and may be far out.
constexpr ColumnSpec zeek_columns[]{
    {column::source, "id.orig_h"},          {column::destination, "id.resp_h"},
    {column::source_port, "id.orig_p"},     {column::destination_port, "id.resp_p"},
    {column::protocol, "ip_proto proto"},   {column::bytes, "orig_ip_bytes"},
    {column::packets, "orig_pkts"},         {column::reverse_bytes, "resp_ip_bytes"},
    {column::reverse_packets, "resp_pkts"}, {column::start, "ts"},
    {column::duration, "duration"},
};
// The connections inside a tunnel have rows of their own.
constexpr MarkSpec zeek_marks[]{{Mark::no_flow, "service", "vxlan geneve gtpv1 teredo ayiya"}};

constexpr LogFormat all_log_formats[]{
    {.name = "nfdump",
     .columns = nfdump_columns,
     .marks = nfdump_marks,
     .is_collector = true,
     .reverse_may_be_leaving = true},
    {.name = "GoFlow2", .columns = goflow2_columns, .marks = goflow2_marks, .is_collector = true},
    {.name = "pmacct",
     .columns = pmacct_columns,
     .marks = pmacct_marks,
     .is_collector = true,
     .least_sampling_rate = 2},
    {.name = "AWS", .columns = aws_columns, .marks = aws_marks, .logs_both_ends = true},
    {.name = "Google Cloud",
     .columns = google_columns,
     .marks = google_marks,
     .payload_only = true,
     .logs_both_ends = true,
     .ends_sample_apart = true},
    {.name = "Azure",
     .columns = azure_columns,
     .marks = azure_marks,
     .logs_both_ends = true,
     .update_interval = std::chrono::minutes(5)},
    {.name = "Zeek", .columns = zeek_columns, .marks = zeek_marks},
};

}  // namespace

std::span<const LogFormat> log_formats() {
  return all_log_formats;
}

}  // namespace lacuna::recordings
