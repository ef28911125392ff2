// A template of NetFlow v9 or IPFIX, compiled into the places of the few fields that matter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ingest/wire/address.hpp"
#include "ingest/wire/bytes.hpp"

namespace lacuna::wire {

inline constexpr std::uint16_t variable_length = 0xffff;

struct Field {
  std::uint16_t element = 0;
  std::uint16_t length = 0;
  std::uint32_t enterprise = 0;

  bool operator==(const Field&) const = default;
};

// As the exporter sent it.
struct Template {
  std::uint16_t id = 0;
  bool is_options = false;
  std::uint16_t scope_fields = 0;  // the leading ones
  std::vector<Field> fields;

  bool operator==(const Template&) const = default;
};

// A record needs this many readable bytes before it, which the headers of its datagram provide.
inline constexpr std::size_t record_lead_bytes = 8;

// An unsigned field of any width, or an absent one, read with no branch: the eight bytes that end where the
// field does, under a mask.
struct FieldSlot {
  std::uint64_t mask = 0;
  std::uint32_t end = 0;

  explicit operator bool() const { return mask != 0; }
  std::uint64_t operator()(const std::uint8_t* record) const {
    return load64(record + end - record_lead_bytes) & mask;
  }
};

struct AddressSlots {
  FieldSlot v4;
  FieldSlot v6_high;
  FieldSlot v6_low;

  explicit operator bool() const { return v4 || v6_low; }
  // Templates that serve both versions of IP leave the other one's field at zero.
  [[gnu::always_inline]] Address operator()(const std::uint8_t* record) const {
    const auto number = static_cast<std::uint32_t>(v4(record));
    if (number != 0) return Address::from_v4(number);
    if (!v6_low) return {};
    return {v6_high(record), v6_low(record)};
  }
};

// Who talked to whom, by one of a packet's headers.
struct HeaderSlots {
  AddressSlots source, destination;
  FieldSlot source_port, destination_port, protocol;
};

struct CountSlots {
  FieldSlot bytes, packets;

  explicit operator bool() const { return bytes || packets; }
};

enum class TimeKind : std::uint8_t { absent, uptime_ms, seconds, milliseconds, ntp, microseconds_ago };

struct TimeSlot {
  FieldSlot slot;
  TimeKind kind = TimeKind::absent;
};

enum class Counting : std::uint8_t {
  increments,
  running_totals,
  firewall,  // increments, but totals in the teardown event
};

// Every way of stating a sampling rate.
struct RateSlots {
  FieldSlot population, size;
  FieldSlot packet_interval, packet_space;
  FieldSlot time_interval, time_space;
  FieldSlot random_interval;
  FieldSlot interval;
  FieldSlot probability;
  bool any = false;
  FieldSlot sole;  // the only one, if it holds the rate as it is
};

// A sampled frame or packet within the record.
struct FrameSection {
  bool is_frame = false;
  std::optional<std::size_t> run;  // that it follows, if its length varies
  std::uint32_t offset = 0;        // otherwise
  std::uint32_t length = 0;
  FieldSlot frame_bytes;
};

// Offsets count the fields of fixed length only.
struct RecordLayout {
  RecordLayout(const Template& definition, bool is_ipfix);

  // The bytes of fixed length before each field of variable length, and after the last.
  std::vector<std::uint32_t> runs;
  std::size_t fixed_bytes = 0;
  bool is_variable() const { return runs.size() > 1; }
  std::size_t least_record_bytes() const { return fixed_bytes + runs.size() - 1; }

  HeaderSlots header;
  HeaderSlots inner;       // inside a tunnel
  HeaderSlots translated;  // after NAT
  AddressSlots bgp_next_hop, ip_next_hop;
  FieldSlot source_as, destination_as;
  bool has_routing = false;  // a next hop or an AS number
  FieldSlot input_interface, output_interface;
  FieldSlot physical_input, physical_output;  // beside those
  FieldSlot tcp_flags, reverse_tcp_flags, direction;

  CountSlots counts;
  CountSlots leaving;  // beside those, and the same traffic
  CountSlots reverse;
  CountSlots dropped;  // a part of the counts
  Counting counting = Counting::increments;
  bool is_one_packet = false;
  bool payload_only = false;
  FieldSlot biflow_direction;  // where the counts are the initiator's, and the addresses may not be
  FieldSlot forwarding_status, firewall_event, connection_id;
  std::vector<FieldSlot> juniper_properties;

  TimeSlot start, end;
  FieldSlot duration_ms, duration_us, boot_ms, active_timeout;
  FieldSlot sampler;
  RateSlots rate;
  std::optional<FrameSection> section;

  // Where the record is from, if not from the feed that carries it.
  AddressSlots exporter;
  FieldSlot domain;

  // What an options record is about.
  FieldSlot scope_interface, scope_template;
  bool scope_is_system = false;
  std::optional<std::size_t> name_field,
      description_field;  // of that interface, by their places in the template
};

}  // namespace lacuna::wire
