// What became of all that was received, and how each exporter is doing.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/time.hpp"
#include "ingest/mapping/interface_directory.hpp"
#include "ingest/mapping/rules.hpp"
#include "ingest/wire/health.hpp"

namespace lacuna::flows {

// IP-layer bytes, times the sampling rate. `received` is the sum of the others.
struct ByteCounts {
  double received = 0;
  double binned = 0;
  double open = 0;  // in bins that have not closed; the only one that can fall
  double unmapped = 0;
  double late = 0;
  double dropped = 0;            // by the exporter, which did not forward them
  double counted_elsewhere = 0;  // at the edge interface by which they entered
  double over_limit = 0;
  double stray = 0;  // logged with a time that has not come yet

  void operator+=(const ByteCounts& other) {
    using Own = ByteCounts;
    for (const auto count : {&Own::received, &Own::binned, &Own::open, &Own::unmapped, &Own::late,
                             &Own::dropped, &Own::counted_elsewhere, &Own::over_limit, &Own::stray})
      this->*count += other.*count;
  }
};

// How well the configured rules fit the traffic, in the same bytes.
struct MatchCounts {
  double tried = 0;
  double unmatched = 0;                                    // as Mapping::why_unmatched judges
  std::array<double, mapping::criterion_count> lacking{};  // of those, with no field for each criterion

  void operator+=(const MatchCounts& other) {
    tried += other.tried;
    unmatched += other.unmatched;
    for (std::size_t criterion = 0; criterion < lacking.size(); ++criterion)
      lacking[criterion] += other.lacking[criterion];
  }
};

struct ExporterHealth {
  wire::Address address;
  std::string name;
  bool configured = false;
  std::optional<Timestamp> last_seen;
  float heard = 0;  // the share of its records that arrived for the last closed bin
  double bytes = 0;
  double late_bytes = 0;
  double dropped_bytes = 0;
  std::uint64_t late_records = 0;    // wholly or in part
  std::uint64_t watched_flows = 0;   // the sample of its flows that was watched for a second sighting
  std::uint64_t repeated_flows = 0;  // that it reported when they had been counted already
  std::vector<wire::FeedHealth> feeds;
};

struct Health {
  std::uint64_t records = 0;
  ByteCounts bytes;
  MatchCounts matches;
  wire::DecoderHealth datagrams;          // its feeds are with their exporters
  std::vector<ExporterHealth> exporters;  // by address
  std::size_t nodes = 0;
  Duration lateness{0};
  Duration clock_lead{0};  // of the bins' times over a wall clock that was set back
  std::shared_ptr<const mapping::InterfaceDirectory> interfaces =
      std::make_shared<mapping::InterfaceDirectory>();
};

}  // namespace lacuna::flows
