#include "cli/inspect/problems.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ingest/wire/sampling.hpp"

namespace lacuna::cli {
namespace {

using namespace std::chrono_literals;
using Problems = std::vector<ExportProblem>;

// Less than this share of a feed's flows or bytes is not worth reporting.
constexpr double notable_share = 0.01;
// A clock that is wrong by less than this is not worth reporting either.
constexpr Duration notable_skew = 5s;

std::string whole_seconds(Duration duration) {
  const auto clock = std::chrono::hh_mm_ss(std::chrono::round<std::chrono::seconds>(duration));
  if (clock.hours() >= 48h) return fmt::format("{} days", clock.hours() / 24h);
  if (clock.hours() > 0h) return fmt::format("{} h {} min", clock.hours().count(), clock.minutes().count());
  if (clock.minutes() > 0min)
    return fmt::format("{} min {} s", clock.minutes().count(), clock.seconds().count());
  return fmt::format("{} s", clock.seconds().count());
}

void check_templates(const wire::FeedHealth& health, Problems& problems) {
  if (!health.missing_templates.empty()) {
    problems.push_back(
        {"missing_template",
         fmt::format("Data for template {} could not be read, because the template never came.",
                     fmt::join(health.missing_templates, ", "))});
  } else if (health.sets_dropped > 0) {
    problems.push_back({"missing_template", fmt::format("{} dropped before the template came.",
                                                        counted(health.sets_dropped, "data set"))});
  }
  if (!health.missing_templates.empty() || health.sets_dropped > 0) {
    problems.back().advice = "Capture for longer, or have the exporter resend its templates every minute.";
  }
  if (health.templates_refused + health.rates_refused > 0) {
    problems.push_back(
        {"over_limit",
         fmt::format("{} and {} refused, past the limits of a feed.",
                     counted(health.templates_refused, "template"), counted(health.rates_refused, "rate")),
         "Turn off the options tables and record types that are not needed."});
  }
}

void check_sampling(const FeedSurvey& feed, Problems& problems) {
  const wire::FeedHealth& health = feed.health;
  if (health.rate_source == wire::RateSource::overridden) return;
  if (health.implausible_rates > 0) {
    std::string problem = fmt::format("It announces a sampling rate of 1 in {}, which is not applied.",
                                      health.implausible_rate);
    const bool is_word = health.implausible_rate >= 1 && health.implausible_rate < 0x1p32;
    const std::uint32_t swapped =
        is_word ? __builtin_bswap32(static_cast<std::uint32_t>(health.implausible_rate)) : 0;
    if (wire::is_plausible_rate(swapped))
      problem += fmt::format(" With its bytes swapped it would be {}.", swapped);
    problems.push_back({"implausible_rate", problem, "Set sampling_rate in its [[exporter]] table."});
  } else if (feed.before_rate > 0) {
    problems.push_back({"late_rate",
                        fmt::format("{} came before the sampling rate did, and went unscaled.",
                                    counted(feed.before_rate, "flow")),
                        "Have the exporter resend its options every minute, or set default_sampling_rate in "
                        "its [[exporter]] table."});
  } else if (health.unrated_records > 0 && feed.with_no_rate > 0) {
    problems.push_back({"unknown_sampler",
                        fmt::format("{} named a sampler whose rate was not announced, and went unscaled.",
                                    counted(health.unrated_records, "record")),
                        "Have the exporter send its sampler table, or set default_sampling_rate in its "
                        "[[exporter]] table."});
  } else if (feed.flows > 0 && feed.with_no_rate == feed.flows &&
             health.feed.protocol != wire::Protocol::flow_log) {
    problems.push_back({"no_rate", "It announces no sampling rate, so it is taken to count every packet.",
                        "If it samples, set default_sampling_rate in its [[exporter]] table."});
  }
}

void check_delivery(const wire::FeedHealth& health, Problems& problems) {
  if (health.malformed > 0) {
    problems.push_back(
        {"malformed",
         fmt::format("{} skipped as malformed; in the latest, {}.", counted(health.malformed, "datagram"),
                     health.malformed_cause),
         "Check that nothing on the path cuts datagrams short, and the exporter's release notes."});
  }
  if (health.lost_records > 0) {
    const auto lost = static_cast<double>(health.lost_records);
    problems.push_back(
        {"loss",
         fmt::format("Sequence numbers show {} lost ({:.1f}%).", counted(health.lost_records, "record"),
                     100 * lost / (lost + static_cast<double>(health.records))),
         "Unless this is an excerpt, look for policers, full queues and a small MTU on the path."});
  }
  if (health.sampler_drops > 0) {
    problems.push_back({"sampler_drops",
                        fmt::format("The agent dropped {} itself.", counted(health.sampler_drops, "sample")),
                        "Sample fewer packets, or raise the agent's limit on samples a second."});
  }
  if (health.erratic_sequence) {
    problems.push_back(
        {"erratic_sequence", "Its sequence numbers follow no rule, so loss cannot be measured.",
         "Give each exporting process its own address or domain, and have each datagram delivered once."});
  } else if (health.duplicates > 0) {
    problems.push_back({"duplicates",
                        fmt::format("{} repeated the sequence number of the one before, and may count twice.",
                                    counted(health.duplicates, "datagram")),
                        "Capture on one interface only, and check that no relay sends a second copy."});
  }
  if (health.restarts > 0) {
    problems.push_back({"restarts", fmt::format("It restarted {}.", counted(health.restarts, "time")),
                        "If it did not, two exporters share this address and domain: give each its own."});
  }
}

void check_times(const FeedSurvey& feed, Duration lateness, Problems& problems) {
  const wire::FeedHealth& health = feed.health;
  if (std::chrono::abs(health.skew) > notable_skew) {
    problems.push_back({"clock_skew",
                        fmt::format("Its clock is {} {}. Flow times are corrected for that.",
                                    whole_seconds(health.skew), health.skew > 0s ? "fast" : "slow"),
                        "Synchronise the exporter's clock and this machine's."});
  }
  if (feed.late_bytes > notable_share * feed.bytes) {
    problems.push_back(
        {"late_records",
         fmt::format(
             "{:.0f}% of its bytes are reported more than {} after they passed, too late for their bin.",
             100 * feed.late_bytes / feed.bytes, format_duration(lateness)),
         "Set the exporter's active timeout to 60 seconds and its inactive timeout to 15, or raise "
         "window.lateness above both."});
  }
  if (static_cast<double>(health.untimed_records) > notable_share * static_cast<double>(health.records)) {
    problems.push_back({"no_times",
                        fmt::format("{} had no usable times, and went by the time of arrival.",
                                    counted(health.untimed_records, "record")),
                        "Add the times of the first and the last packet to the exporter's flow record."});
  }
}

void check_records(const wire::FeedHealth& health, Problems& problems) {
  const auto some_records = [&](std::uint64_t count) {
    return fmt::format("{} of {}", count, counted(health.records, "record"));
  };
  if (health.lacks_addresses()) {
    problems.push_back({"no_addresses",
                        some_records(health.records_without_addresses) +
                            " had no IP addresses that can be read, and cannot be mapped by prefix.",
                        "Add the source and destination addresses to the exporter's flow record, or sample "
                        "longer headers."});
  }
  if (health.lacks_bytes()) {
    problems.push_back({"no_bytes", some_records(health.records_without_bytes) + " counted no bytes.",
                        "Add the byte counter to the exporter's flow record."});
  }
  if (health.impossible_records > 0) {
    problems.push_back(
        {"impossible_records",
         some_records(health.impossible_records) + " had counts that no traffic could give. They are in the "
                                                   "totals here, but stay out of the matrix.",
         "Check the exporter's release notes, and that no two exporters share its address and domain."});
  }
}

void check_fields(const FeedSurvey& feed, Problems& problems) {
  if (feed.flows == 0) {
    if (!feed.health.missing_templates.empty() || feed.health.relayed_records > 0) return;
    problems.push_back(
        {"no_traffic", "It reported no IP traffic.",
         "Check that flow monitoring or sampling is applied to interfaces, and that records count bytes."});
    return;
  }
  if (feed.with_packets == 0) {
    problems.push_back({"no_packets", "Its flows count no packets, so floods of small packets will not show.",
                        "Add the packet counter to the exporter's flow record."});
  }
  const double notable_flows = notable_share * static_cast<double>(feed.flows);
  if (static_cast<double>(std::min(feed.at_ingress, feed.at_egress)) > notable_flows) {
    problems.push_back(
        {"both_directions",
         "It reports traffic both as it enters and as it leaves, so some may be counted twice.",
         "Monitor ingress only, or set edge_interfaces in its [[exporter]] table."});
  }
}

void check_captures(const recordings::CaptureCounts& counts, Problems& problems) {
  if (counts.truncated > 0) {
    problems.push_back({"truncated_capture",
                        fmt::format("{} cut short in the capture.", counted(counts.truncated, "datagram")),
                        "Capture whole packets: tcpdump -s 0."});
  }
  if (counts.fragments_dropped > 0) {
    problems.push_back(
        {"missing_fragments",
         fmt::format("{} made no whole datagram.", counted(counts.fragments_dropped, "IP fragment")),
         "Filter the capture by host, since a filter by port keeps only first fragments."});
  }
  if (counts.ends_early) {
    problems.push_back({"capture_ends_early",
                        "A capture ends in the middle of a frame; the frames before it were read.",
                        "Stop the capturing program before copying its file."});
  }
}

}  // namespace

std::string counted(std::uint64_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::vector<ExportProblem> problems_of(const FeedSurvey& feed, Duration lateness) {
  Problems problems;
  check_templates(feed.health, problems);
  check_sampling(feed, problems);
  check_delivery(feed.health, problems);
  check_times(feed, lateness, problems);
  check_records(feed.health, problems);
  check_fields(feed, problems);
  return problems;
}

std::vector<ExportProblem> problems_of(const ExportSurvey& survey) {
  Problems problems;
  check_captures(survey.captures, problems);
  const wire::DecoderHealth& decoder = survey.decoder;
  const std::uint64_t refused =
      decoder.not_allowed + decoder.unrecognised + decoder.malformed + decoder.over_feed_limit;
  if (refused > 0) {
    problems.push_back({"skipped_datagrams",
                        fmt::format("{} skipped. The latest was from {}: {}.", counted(refused, "datagram"),
                                    to_string(decoder.refused_source), decoder.refused_cause),
                        decoder.not_allowed > 0
                            ? "If that is one of your exporters, add it to listen.allow."
                            : "If that is one of your exporters, check what it is set to send."});
  }
  if (survey.kernel_drops > 0) {
    problems.push_back(
        {"kernel_drops",
         fmt::format("This machine's kernel dropped {}.", counted(survey.kernel_drops, "datagram")),
         "Raise net.core.rmem_max."});
  }
  if (decoder.forgotten_connections > 0) {
    problems.push_back({"forgotten_connections",
                        fmt::format("{} did not fit in the table, and may count twice.",
                                    counted(decoder.forgotten_connections, "connection")),
                        "Have firewalls export either updates or teardowns, not both."});
  }
  if (survey.feeds.empty()) {
    problems.push_back({"no_exports", "No NetFlow, IPFIX or sFlow was found.",
                        "Check the exporters' destination address and port, and any firewall on the way."});
  }
  return problems;
}

}  // namespace lacuna::cli
