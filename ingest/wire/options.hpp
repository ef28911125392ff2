#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "core/time.hpp"
#include "ingest/wire/address.hpp"

namespace lacuna::wire {

// Zero means not set.
struct ExporterRates {
  Prefix exporters;
  double default_rate = 0;   // until the exporter announces one
  double override_rate = 0;  // whatever it announces
};

// What goes past a limit is dropped and counted.
struct DecoderLimits {
  std::size_t feeds = 16'384;
  std::size_t feeds_per_source = 4096;  // a relay is one source
  std::size_t templates_per_feed = 1024;
  std::size_t template_bytes = std::size_t{256} << 20U;
  std::size_t rates_per_feed = 16'384;
  std::size_t rates = std::size_t{1} << 20U;
  std::size_t connections = std::size_t{1} << 21U;  // places for running totals; half can be relied on
  std::size_t logged_flow_minutes = 2'000'000;      // kept to count each flow once; half can be relied on
  std::size_t waiting_bytes_per_feed = std::size_t{4} << 20U;
  std::size_t waiting_bytes = std::size_t{64} << 20U;
};

// Which of a tunnelled packet's headers describes it.
enum class Tunnels : std::uint8_t { outer, inner };

struct DecoderOptions {
  std::vector<Prefix> allow;          // sources of datagrams; empty lets all in
  std::vector<ExporterRates> rates;   // for each of the two rates, the longest prefix that sets it
  double default_rate = 0;            // where `rates` gives no default
  std::set<Address> named_exporters;  // that the configuration mentions
  Tunnels tunnels = Tunnels::outer;
  Duration template_wait = std::chrono::minutes(30);
  Duration idle_expiry = std::chrono::hours(24);
  DecoderLimits limits;
};

}  // namespace lacuna::wire
