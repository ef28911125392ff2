#include "ingest/flows/protection.hpp"

#include <algorithm>
#include <cmath>

#include "ingest/mapping/fingerprint.hpp"

namespace lacuna::flows {
namespace {

// A small subnet is a /24 or a /64.
wire::Prefix subnet_of(wire::Address address) {
  const std::uint8_t bits = address.is_v4() ? wire::v4_offset_bits + 24 : 64;
  return {address.masked(bits), bits};
}

std::vector<mapping::PrefixRule> rules_of(const std::vector<ProtectedPrefixes>& lists) {
  std::vector<mapping::PrefixRule> rules;
  for (std::uint32_t index = 0; index < lists.size(); ++index) {
    for (const wire::Prefix& prefix : lists[index].prefixes) rules.push_back({prefix, NodeId{index}});
  }
  return rules;
}

// The sampled flows to one address or subnet.
struct TargetFlows {
  std::span<const SampledFlow> flows;
  FlowRates volume{};
  double packet_variance = 0;  // from the exporters' sampling, and from ours
};

// The flows ascend by destination.
template <class Key>
std::vector<TargetFlows> targets_by(std::span<const SampledFlow> flows, float floor, const Key& key) {
  std::vector<TargetFlows> targets;
  for (const SampledFlow& flow : flows) {
    if (targets.empty() || key(targets.back().flows.front().destination) != key(flow.destination))
      targets.push_back({{&flow, 0}});
    TargetFlows& target = targets.back();
    const double count = flow.stands_for(floor);
    target.flows = {target.flows.data(), target.flows.size() + 1};
    target.volume = {target.volume[0] + count * flow.bytes, target.volume[1] + count * flow.packets};
    target.packet_variance += count * (flow.packet_squares + (count - 1) * flow.packets * flow.packets);
  }
  return targets;
}

void keep_busiest(std::vector<TargetFlows>& targets, std::size_t count) {
  if (targets.size() <= 2 * count) return;
  const auto middle = targets.begin() + static_cast<std::ptrdiff_t>(count);
  std::ranges::nth_element(targets, middle, std::greater{},
                           [](const TargetFlows& target) { return target.volume[0]; });
  std::ranges::nth_element(middle, middle + static_cast<std::ptrdiff_t>(count), targets.end(), std::greater{},
                           [](const TargetFlows& target) { return target.volume[1]; });
  targets.resize(2 * count);
}

}  // namespace

Protection::Protection(const std::vector<ProtectedPrefixes>& lists) : table_(rules_of(lists)) {
  mapping::Fingerprint mix;
  for (const auto& [prefixes, limits] : lists) {
    limits_.push_back(limits);
    for (const wire::Prefix& prefix : prefixes) mix(prefix.address.high, prefix.address.low, prefix.bits);
  }
  fingerprint_ = mix.value | 1U;
}

const FlowRates* Protection::limits_of(const wire::Address& address) const {
  NodeId list = mapping::no_node;
  const mapping::Search search{&address, &list};
  table_.find({&search, 1});
  return list == mapping::no_node ? nullptr : &limits_[index_of(list)];
}

AddressSample::AddressSample(std::shared_ptr<const Protection> protection)
    : protection_(std::move(protection)) {
  if (protection_) floor_ = 0;
}

bool AddressSample::covers(const wire::Address& destination) const {
  return protection_ && !destination.is_unspecified() && protection_->limits_of(destination) != nullptr;
}

bool AddressSample::offer(const OfferedFlow& offered) {
  if (offered.priority <= floor_) return false;
  flows_.emplace_back(offered);
  if (flows_.size() == most_flows) floor_ = halve(flows_);
  return floor_ == 0;
}

void AddressSample::summarise(Duration width, const FlowNames& names, PartialBin& bin) && {
  if (!protection_) return;
  bin.protection = protection_->fingerprint();
  std::ranges::stable_sort(flows_, {}, &SampledFlow::destination);
  const double seconds = to_seconds(width);
  const FlowNames without_origins{nullptr, names.as_number, names.interface};
  const auto list = [&](std::vector<TargetFlows> targets, bool are_subnets) {
    keep_busiest(targets, are_subnets ? listed_addresses / 4 : listed_addresses);
    for (const auto& [flows, volume, packet_variance] : targets) {
      const SampledFlow& largest = *std::ranges::max_element(flows, {}, &SampledFlow::bytes);
      const std::string subnet = to_string(subnet_of(largest.destination));
      bin.addresses.push_back(
          {.address = are_subnets ? subnet : to_string(largest.destination),
           .subnet = are_subnets ? "" : subnet,
           .node = std::string(name_of(names.nodes, largest.pair.destination)),
           .rates = {volume[0] / seconds, volume[1] / seconds},
           .limits = *protection_->limits_of(largest.destination),
           .error = static_cast<float>(std::sqrt(packet_variance) / std::max(volume[1], 1.0)),
           .talkers = top_talkers(flows, floor_, 2, width, without_origins)});
    }
  };
  list(targets_by(flows_, floor_, std::identity{}), false);
  list(targets_by(flows_, floor_, subnet_of), true);
  std::ranges::sort(bin.addresses, {}, &AddressLoad::address);
}

}  // namespace lacuna::flows
