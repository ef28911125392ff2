#include "ingest/flows/talkers.hpp"

#include <netinet/in.h>
#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>
#include <utility>

namespace lacuna::flows {
namespace {

constexpr std::size_t talkers_per_kind = 3;
constexpr double least_share = 0.05;

constexpr std::array kinds{TalkerKind::source_address, TalkerKind::destination_address,
                           TalkerKind::source_port,    TalkerKind::destination_port,
                           TalkerKind::protocol,       TalkerKind::tcp_flags};

std::string protocol_label(std::uint64_t number) {
  constexpr std::pair<std::uint64_t, const char*> names[] = {
      {IPPROTO_ICMP, "icmp"}, {IPPROTO_TCP, "tcp"},       {IPPROTO_UDP, "udp"},  {IPPROTO_GRE, "gre"},
      {IPPROTO_ESP, "esp"},   {IPPROTO_ICMPV6, "icmpv6"}, {IPPROTO_SCTP, "sctp"}};
  for (const auto& [known, name] : names) {
    if (known == number) return name;
  }
  return std::to_string(number);
}

std::string flags_label(std::uint64_t flags) {
  std::string label;
  for (const char* name : {"FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE", "CWR"}) {
    if ((flags & 1U) != 0) label.append(label.empty() ? "" : "+").append(name);
    flags >>= 1U;
  }
  return label.empty() ? "none" : label;
}

// Numbers are filed as addresses, so that one routine serves every kind.
std::optional<wire::Address> key_of(const auto& flow, TalkerKind kind) {
  const auto number_if = [](bool known, std::uint64_t number) {
    return known ? std::optional(wire::Address{0, number}) : std::nullopt;
  };
  const bool has_ports =
      flow.protocol == IPPROTO_TCP || flow.protocol == IPPROTO_UDP || flow.protocol == IPPROTO_SCTP;
  switch (kind) {
    case TalkerKind::source_address:
      return flow.source.is_unspecified() ? std::nullopt : std::optional(flow.source);
    case TalkerKind::destination_address:
      return flow.destination.is_unspecified() ? std::nullopt : std::optional(flow.destination);
    case TalkerKind::source_port:
      return number_if(has_ports, flow.source_port);
    case TalkerKind::destination_port:
      return number_if(has_ports, flow.destination_port);
    case TalkerKind::protocol:
      return number_if(flow.protocol != 0, flow.protocol);
    case TalkerKind::tcp_flags:
      break;
  }
  return number_if(flow.protocol == IPPROTO_TCP, flow.tcp_flags);
}

std::string label_of(wire::Address key, TalkerKind kind) {
  if (kind == TalkerKind::protocol) return protocol_label(key.low);
  if (kind == TalkerKind::tcp_flags) return flags_label(key.low);
  const bool is_port = kind == TalkerKind::source_port || kind == TalkerKind::destination_port;
  return is_port ? std::to_string(key.low) : to_string(key);
}

}  // namespace

bool TalkerSketch::keep(std::size_t node, const wire::Flow& flow, const Volume& volume, float priority) {
  if (priority <= 0) return false;
  if (node >= floors_.size()) {
    floors_.resize(node + 1);
    samples_.resize(node + 1);
  }
  std::vector<Kept>& sample = samples_[node];
  sample.push_back({flow.source, flow.destination, priority, static_cast<float>(volume.bytes),
                    static_cast<float>(volume.packets), flow.source_port, flow.destination_port,
                    flow.protocol, flow.tcp_flags});
  if (sample.size() < flows_per_node) return floors_[node] == 0;

  std::array<float, flows_per_node> priorities;
  std::ranges::transform(sample, priorities.begin(), &Kept::priority);
  std::ranges::nth_element(priorities, &priorities[flows_per_node / 2 - 1]);
  const float floor = floors_[node] = priorities[flows_per_node / 2 - 1];
  std::size_t kept = 0;
  for (const Kept& candidate : sample) {  // with no branch, which would go either way at random
    sample[kept] = candidate;
    kept += candidate.priority > floor ? 1 : 0;
  }
  sample.resize(kept);
  return false;
}

void TalkerSketch::summarise(std::size_t node, TalkerKind kind, double seconds,
                             std::vector<Talker>& talkers) const {
  boost::unordered_flat_map<wire::Address, Volume, wire::AddressHash> volumes(samples_[node].size());
  Volume total;
  for (const Kept& flow : samples_[node]) {
    // A flow lighter than the floor was kept by chance, and stands for those like it that were not.
    const double stands_for = std::max(1.0F, floors_[node] / talker_weight(flow.bytes, flow.packets));
    const Volume volume{flow.bytes * stands_for, flow.packets * stands_for};
    total += volume;
    if (const auto key = key_of(flow, kind)) volumes[*key] += volume;
  }
  std::vector<std::pair<wire::Address, Volume>> top;
  for (const auto& entry : volumes) {
    if (talker_weight(entry.second.bytes, entry.second.packets) >=
        least_share * talker_weight(total.bytes, total.packets))
      top.emplace_back(entry);
  }
  std::ranges::sort(top, std::greater{}, [](const auto& entry) {
    return std::pair(talker_weight(entry.second.bytes, entry.second.packets), entry.first);
  });
  top.resize(std::min(top.size(), talkers_per_kind));
  for (const auto& [key, volume] : top) {
    talkers.push_back({kind, label_of(key, kind), volume.bytes / seconds, volume.packets / seconds});
  }
}

std::vector<NodeTalkers> TalkerSketch::summarise(Duration width) const {
  std::vector<NodeTalkers> nodes;
  for (std::size_t node = 0; node < samples_.size(); ++node) {
    NodeTalkers found{static_cast<NodeId>(node)};
    for (const TalkerKind kind : kinds) summarise(node, kind, to_seconds(width), found.talkers);
    if (!found.talkers.empty()) nodes.push_back(std::move(found));
  }
  return nodes;
}

PartialBin with_talkers(SealedBin sealed, Duration width) {
  sealed.bin.talkers = sealed.sketch.summarise(width);
  return std::move(sealed.bin);
}

}  // namespace lacuna::flows
