// What `lacuna inspect` counts of each feed's exports.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "core/time.hpp"
#include "ingest/mapping/interface_directory.hpp"
#include "ingest/recordings/capture_reader.hpp"
#include "ingest/wire/decoder.hpp"

namespace lacuna::cli {

// The limit is for all feeds together.
inline constexpr std::size_t most_surveyed_interfaces = 1'000'000;

// Bytes are counted at the IP layer, and multiplied by the sampling rate.
struct InterfaceSurvey {
  double bytes_in = 0;
  double bytes_out = 0;
  double least_rate = 0;  // of the flows sampled here; 0 if there were none
  double most_rate = 0;
  std::string name;  // these two, if the exporter has told them
  std::string description;
  std::map<wire::Address, double> next_hops;  // the bytes that left for each of the first few
};

struct FeedSurvey {
  wire::FeedHealth health;

  // How many flows there were, and how many of them had each property.
  std::uint64_t flows = 0;
  std::uint64_t with_addresses = 0;
  std::uint64_t with_ipv6 = 0;
  std::uint64_t with_as_numbers = 0;
  std::uint64_t with_next_hop = 0;
  std::uint64_t with_interfaces = 0;
  std::uint64_t with_packets = 0;
  std::uint64_t at_ingress = 0;
  std::uint64_t at_egress = 0;
  std::uint64_t with_no_rate = 0;
  std::uint64_t before_rate = 0;  // that came before the rate was first announced

  double bytes = 0;
  double dropped_bytes = 0;
  double late_bytes = 0;
  double least_rate = 0;
  double most_rate = 0;
  std::map<std::uint32_t, InterfaceSurvey> interfaces;

  Duration heard_for() const { return health.last_seen - health.first_seen; }
};

struct ExportSurvey {
  Duration lateness{0};
  wire::DecoderHealth decoder;  // Its own list of feeds is empty; they are in `feeds`.
  std::vector<FeedSurvey> feeds;
  recordings::CaptureCounts captures;
  std::uint64_t kernel_drops = 0;
  std::vector<wire::Flow> first_flows;  // enough of them to pick nodes by
};

class Surveyor final : public wire::FlowSink {
 public:
  Surveyor(wire::DecoderOptions options, Duration lateness);

  void add(const wire::Datagram& datagram);
  void add(const wire::LoggedFlow& logged) { decoder_.accept(logged, *this); }
  void take(const wire::Batch& batch) override;

  ExportSurvey finish() &&;

 private:
  void add_to_interfaces(FeedSurvey& feed, const wire::Flow& flow, double bytes);

  wire::Decoder decoder_;
  Duration lateness_;
  Timestamp last_expiry_;
  std::map<wire::FeedKey, FeedSurvey> feeds_;
  std::size_t interfaces_ = 0;
  mapping::InterfaceDirectory names_;
  std::vector<wire::Flow> first_flows_;
};

}  // namespace lacuna::cli
