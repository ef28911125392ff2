// Tells the operator of what makes the totals wrong without any error: records that lack a field or cannot be
// true, and rules that do not fit the traffic.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ingest/flows/health.hpp"

namespace lacuna::flows {

class Warnings {
 public:
  // No share is judged from fewer records than this.
  explicit Warnings(std::uint64_t least_records) : least_records_(least_records) {}

  // What has not been said yet.
  std::vector<std::string> review(const Health& health);

 private:
  void review_exporter(const ExporterHealth& exporter, std::vector<std::string>& warnings);
  void review_mapping(const Health& health, std::vector<std::string>& warnings);

  std::uint64_t least_records_;
  std::set<std::pair<wire::Address, std::string_view>> told_;  // an exporter and a fault
  bool told_unchecked_ = false;
  bool told_unmatched_ = false;
  // Where the stretch of traffic began by which the mapping is being judged.
  std::uint64_t records_before_ = 0;
  MatchCounts matches_before_;
};

}  // namespace lacuna::flows
