// Values that exporters send in place of "unknown", and counts that no traffic could give.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "ingest/wire/flow.hpp"

namespace lacuna::wire {

// Zero is how a Flow says "unknown".
inline void clear_placeholders(Flow& flow) {
  constexpr std::uint32_t all_ones = 0xffff'ffff;
  constexpr std::uint32_t as_trans = 23'456;  // stands for any AS number that is too wide (RFC 6793)
  for (std::uint32_t* as_number : {&flow.source_as, &flow.destination_as}) {
    if (*as_number == all_ones || *as_number == as_trans) [[unlikely]]
      *as_number = 0;
  }
  for (std::uint32_t* interface : {&flow.input_interface, &flow.output_interface}) {
    if (*interface == all_ones) [[unlikely]]
      *interface = 0;
  }
}

// A count of zero is one that the exporter does not keep, and says nothing of the other.
inline bool is_possible(const Flow& flow) {
  constexpr std::uint64_t most_packet_bytes = 512 << 10U;  // Linux merges segments up to this size
  constexpr std::uint64_t least_packet_bytes = 20;
  constexpr std::uint64_t harmless_packets = 1000;
  if (flow.bytes <= most_packet_bytes && flow.packets <= harmless_packets) return true;
  if (flow.packets != 0 && flow.bytes / most_packet_bytes > flow.packets) return false;
  const bool counts_headers = flow.bytes != 0 && !flow.payload_only;
  if (counts_headers && flow.packets > harmless_packets + flow.bytes / least_packet_bytes) return false;

  // 10 Tbit/s is several times the fastest port. A record without true times may hold a minute's traffic.
  constexpr double most_bytes_a_second = 10e12 / 8;
  constexpr double least_frame_bytes = 84;
  const double seconds = to_seconds(std::max<Duration>(flow.last - flow.first, std::chrono::minutes(1)));
  const double least_bytes =
      std::max(static_cast<double>(flow.bytes), least_frame_bytes * static_cast<double>(flow.packets));
  return least_bytes * flow.sampling_rate <= most_bytes_a_second * seconds;
}

}  // namespace lacuna::wire
