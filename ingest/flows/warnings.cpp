#include "ingest/flows/warnings.hpp"

#include <fmt/format.h>

#include <array>

#include "ingest/text/unicode.hpp"

namespace lacuna::flows {
namespace {

// Forged source addresses must not fill the log.
constexpr std::size_t most_exporter_warnings = 1000;
// The mapping is judged afresh after this many records, so that good weeks do not hide a bad day.
constexpr std::uint64_t records_a_stretch = 100'000;

// By criterion.
constexpr std::array<std::string_view, mapping::criterion_count> missing_fields{
    "no interface of a known router, which the `interfaces` rules need",
    "no addresses, which the `prefixes` rules need", "no next hop, which the `next_hops` rules need",
    "no AS number, which the `as_numbers` rules need", "no router address, which the `exporters` rules need"};

std::string unmatched_warning(const MatchCounts& now, const MatchCounts& before) {
  const double unmatched = now.unmatched - before.unmatched;
  std::vector<std::string_view> missing;
  for (std::size_t criterion = 0; criterion < missing_fields.size(); ++criterion) {
    if (now.lacking[criterion] - before.lacking[criterion] > unmatched / 2)
      missing.push_back(missing_fields[criterion]);
  }
  const std::string share = fmt::format("{:.0f}% of the traffic is unmapped or goes to 'other'",
                                        100 * unmatched / (now.tried - before.tried));
  if (missing.empty())
    return share +
           ", since no [[node]] has a rule for either of its ends. `lacuna inspect` shows what is sent";
  return fmt::format(
      "{}. Its flows have {}. Add that to the exporter's flow record or to the log's columns, or map by "
      "something else. For nfdump, use -o json",
      share, fmt::join(missing, "; and "));
}

}  // namespace

std::vector<std::string> Warnings::review(const Health& health) {
  std::vector<std::string> warnings;
  for (const ExporterHealth& exporter : health.exporters) review_exporter(exporter, warnings);
  review_mapping(health, warnings);
  if (health.datagrams.unchecked_logged_flows > 0 && !std::exchange(told_unchecked_, true)) {
    warnings.push_back(
        fmt::format("{} logged flows came too long after others of their time to be compared with them, and "
                    "may count at both ends. Give the logs in order of time",
                    health.datagrams.unchecked_logged_flows));
  }
  return warnings;
}

void Warnings::review_exporter(const ExporterHealth& exporter, std::vector<std::string>& warnings) {
  for (const wire::FeedHealth& feed : exporter.feeds) {
    const auto tell = [&](std::uint64_t records, std::string_view fault) {
      if (told_.size() == most_exporter_warnings || !told_.emplace(exporter.address, fault).second) return;
      warnings.push_back(fmt::format("{} of {} records from the exporter {} {}", records, feed.records,
                                     text::quote(exporter.name), fault));
    };
    if (feed.impossible_records > 0)
      tell(feed.impossible_records, "had counts that no traffic could give, and were left out");
    if (feed.records < least_records_) continue;
    if (feed.lacks_addresses())
      tell(feed.records_without_addresses,
           "have no IP addresses that can be read, so prefixes cannot map them");
    if (feed.lacks_bytes())
      tell(feed.records_without_bytes,
           "count no bytes, so its traffic reads too low. Add a byte counter to its flow record");
  }
}

void Warnings::review_mapping(const Health& health, std::vector<std::string>& warnings) {
  const std::uint64_t records = health.records - records_before_;
  if (records < (records_before_ == 0 ? least_records_ : records_a_stretch)) return;
  const double tried = health.matches.tried - matches_before_.tried;
  const double unmatched = health.matches.unmatched - matches_before_.unmatched;
  if (unmatched > tried / 2 && !std::exchange(told_unmatched_, true))
    warnings.push_back(unmatched_warning(health.matches, matches_before_));
  if (records < records_a_stretch) return;
  if (unmatched < tried / 4) told_unmatched_ = false;
  records_before_ = health.records;
  matches_before_ = health.matches;
}

}  // namespace lacuna::flows
