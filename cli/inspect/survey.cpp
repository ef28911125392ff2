#include "cli/inspect/survey.hpp"

#include <algorithm>
#include <utility>

namespace lacuna::cli {
namespace {

using namespace std::chrono_literals;

// The decoder's timeouts are checked this often, by the datagrams' own times.
constexpr Duration expiry_interval = 1min;
constexpr std::size_t most_first_flows = 250'000;
constexpr std::size_t most_next_hops = 16;  // of one interface

void widen(double& least, double& most, double rate) {
  least = least == 0 ? rate : std::min(least, rate);
  most = std::max(most, rate);
}

// The part of a flow that passed before `deadline`.
double share_before(const wire::Flow& flow, Timestamp deadline) {
  if (flow.first >= deadline) return 0;
  return flow.last <= deadline ? 1 : to_seconds(deadline - flow.first) / to_seconds(flow.last - flow.first);
}

wire::DecoderOptions never_forgetting(wire::DecoderOptions options) {
  options.idle_expiry = Duration::max();
  return options;
}

}  // namespace

Surveyor::Surveyor(wire::DecoderOptions options, Duration lateness)
    : decoder_(never_forgetting(std::move(options))), lateness_(lateness) {}

void Surveyor::add(const wire::Datagram& datagram) {
  // Time only moves forward here, or captures given out of order would make each datagram visit every feed.
  if (datagram.arrival - last_expiry_ >= expiry_interval) decoder_.expire(last_expiry_ = datagram.arrival);
  decoder_.decode(datagram, *this);
}

void Surveyor::take(const wire::Batch& batch) {
  FeedSurvey& feed = feeds_[batch.feed];
  for (const wire::InterfaceName& heard : batch.interfaces) names_.add(heard);
  if (first_flows_.size() < most_first_flows)
    first_flows_.insert(first_flows_.end(), batch.flows.begin(), batch.flows.end());
  if (batch.first_rate > 1) feed.before_rate = feed.with_no_rate;
  for (const wire::Flow& flow : batch.flows) {
    const auto count = [](std::uint64_t& flows, bool holds) { flows += holds ? 1 : 0; };
    const bool has_addresses = flow.has_addresses();
    ++feed.flows;
    count(feed.with_addresses, has_addresses);
    count(feed.with_ipv6, has_addresses && !flow.destination.is_v4() && !flow.source.is_v4());
    count(feed.with_as_numbers, flow.source_as != 0 || flow.destination_as != 0);
    count(feed.with_next_hop, !flow.next_hop.is_unspecified());
    count(feed.with_interfaces, flow.input_interface != 0 || flow.output_interface != 0);
    count(feed.with_packets, flow.packets != 0);
    count(feed.at_ingress, flow.direction == wire::Direction::ingress);
    count(feed.at_egress, flow.direction == wire::Direction::egress);
    count(feed.with_no_rate, flow.rate_source == wire::RateSource::none);
    widen(feed.least_rate, feed.most_rate, flow.sampling_rate);

    const double bytes = static_cast<double>(flow.bytes) * flow.sampling_rate;
    feed.bytes += bytes;
    if (flow.dropped) feed.dropped_bytes += bytes;
    feed.late_bytes += bytes * share_before(flow, batch.arrival - lateness_);
    add_to_interfaces(feed, flow, bytes);
  }
}

void Surveyor::add_to_interfaces(FeedSurvey& feed, const wire::Flow& flow, double bytes) {
  const auto add_to = [&](std::uint32_t index, double InterfaceSurvey::* way, bool sampled_here) {
    if (index == 0 || (interfaces_ == most_surveyed_interfaces && !feed.interfaces.contains(index))) return;
    const auto [entry, is_new] = feed.interfaces.try_emplace(index);
    if (is_new) ++interfaces_;
    entry->second.*way += bytes;
    if (sampled_here) widen(entry->second.least_rate, entry->second.most_rate, flow.sampling_rate);
  };
  const bool sampled_leaving = (flow.direction == wire::Direction::egress) != flow.reverse;
  add_to(flow.input_interface, &InterfaceSurvey::bytes_in, !sampled_leaving);
  add_to(flow.output_interface, &InterfaceSurvey::bytes_out, sampled_leaving);
  const auto output =
      flow.next_hop.is_unspecified() ? feed.interfaces.end() : feed.interfaces.find(flow.output_interface);
  if (output == feed.interfaces.end()) return;
  auto& next_hops = output->second.next_hops;
  if (next_hops.size() < most_next_hops || next_hops.contains(flow.next_hop))
    next_hops[flow.next_hop] += bytes;
}

ExportSurvey Surveyor::finish() && {
  // Nothing more will come to fill a gap in the sequence numbers.
  decoder_.expire(last_expiry_ + 2 * expiry_interval);
  ExportSurvey survey{
      .lateness = lateness_, .decoder = decoder_.health(), .first_flows = std::move(first_flows_)};
  for (wire::FeedHealth& health : std::exchange(survey.decoder.feeds, {})) {
    for (auto& [index, interface] : survey.feeds.emplace_back(std::move(feeds_[health.feed])).interfaces) {
      const wire::InterfaceName* named = names_.find({health.feed.exporter, index});
      if (named == nullptr) continue;
      interface.name = named->name;
      interface.description = named->description;
    }
    survey.feeds.back().health = std::move(health);
  }
  return survey;
}

}  // namespace lacuna::cli
