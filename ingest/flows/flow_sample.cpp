#include "ingest/flows/flow_sample.hpp"

#include <netinet/in.h>
#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace lacuna::flows {
namespace {

constexpr double least_talker_share = 0.05;

constexpr std::array talker_kinds{TalkerKind::source_address, TalkerKind::destination_address,
                                  TalkerKind::source_port,    TalkerKind::destination_port,
                                  TalkerKind::protocol,       TalkerKind::tcp_flags,
                                  TalkerKind::source_as,      TalkerKind::input_interface};

// An address, a number, or for an interface both.
struct TalkerKey {
  wire::Address address;
  std::uint32_t number = 0;

  auto operator<=>(const TalkerKey&) const = default;
};

struct TalkerKeyHash {
  std::size_t operator()(const TalkerKey& key) const noexcept {
    return wire::AddressHash{}({key.address.high + key.number, key.address.low});
  }
};

std::string protocol_label(std::uint32_t number) {
  constexpr std::pair<std::uint32_t, const char*> names[] = {
      {IPPROTO_ICMP, "icmp"}, {IPPROTO_TCP, "tcp"},       {IPPROTO_UDP, "udp"},  {IPPROTO_GRE, "gre"},
      {IPPROTO_ESP, "esp"},   {IPPROTO_ICMPV6, "icmpv6"}, {IPPROTO_SCTP, "sctp"}};
  for (const auto& [known, name] : names) {
    if (known == number) return name;
  }
  return std::to_string(number);
}

std::string flags_label(std::uint32_t flags) {
  std::string label;
  for (const char* name : {"FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE", "CWR"}) {
    if ((flags & 1U) != 0) label.append(label.empty() ? "" : "+").append(name);
    flags >>= 1U;
  }
  return label.empty() ? "none" : label;
}

std::optional<TalkerKey> key_of(const SampledFlow& flow, TalkerKind kind) {
  const auto key_if = [](bool known, TalkerKey key) { return known ? std::optional(key) : std::nullopt; };
  const bool has_ports =
      flow.protocol == IPPROTO_TCP || flow.protocol == IPPROTO_UDP || flow.protocol == IPPROTO_SCTP;
  switch (kind) {
    case TalkerKind::source_address:
      return key_if(!flow.source.is_unspecified(), {flow.source});
    case TalkerKind::destination_address:
      return key_if(!flow.destination.is_unspecified(), {flow.destination});
    case TalkerKind::source_port:
      return key_if(has_ports, {.number = flow.source_port});
    case TalkerKind::destination_port:
      return key_if(has_ports, {.number = flow.destination_port});
    case TalkerKind::protocol:
      return key_if(flow.protocol != 0, {.number = flow.protocol});
    case TalkerKind::tcp_flags:
      return key_if(flow.protocol == IPPROTO_TCP, {.number = flow.tcp_flags});
    case TalkerKind::source_as:
      return key_if(flow.source_as != 0, {.number = flow.source_as});
    case TalkerKind::input_interface:
      break;
  }
  return key_if(flow.input_interface != 0, {flow.exporter, flow.input_interface});
}

std::string label_of(TalkerKey key, TalkerKind kind, const FlowNames& names) {
  if (kind == TalkerKind::protocol) return protocol_label(key.number);
  if (kind == TalkerKind::tcp_flags) return flags_label(key.number);
  if (kind == TalkerKind::source_as) return names.as_number(key.number);
  if (kind == TalkerKind::input_interface) return names.interface(key.address, key.number);
  const bool is_port = kind == TalkerKind::source_port || kind == TalkerKind::destination_port;
  return is_port ? std::to_string(key.number) : to_string(key.address);
}

float weight_of(const Volume& volume) {
  return talker_weight(volume.bytes, volume.packets);
}

// The heaviest first, of those with the least share of all. `key` returns nothing for a flow that is not to
// count.
template <class Key>
std::vector<std::pair<TalkerKey, Volume>> heaviest(std::span<const SampledFlow> flows, float floor,
                                                   double least_share, const Key& key) {
  boost::unordered_flat_map<TalkerKey, Volume, TalkerKeyHash> volumes;
  Volume total;
  for (const SampledFlow& flow : flows) {
    const double count = flow.stands_for(floor);
    const Volume volume{flow.bytes * count, flow.packets * count};
    total += volume;
    if (const std::optional<TalkerKey> own = key(flow)) volumes[*own] += volume;
  }
  std::vector<std::pair<TalkerKey, Volume>> top;
  std::ranges::copy_if(volumes, std::back_inserter(top), [&](const auto& entry) {
    return weight_of(entry.second) >= least_share * weight_of(total);
  });
  std::ranges::sort(top, std::greater{},
                    [](const auto& entry) { return std::pair(weight_of(entry.second), entry.first); });
  return top;
}

}  // namespace

SampledFlow::SampledFlow(const OfferedFlow& offered)
    : source(offered.flow.source),
      destination(offered.flow.destination),
      exporter(offered.exporter),
      pair(offered.pair),
      priority(offered.priority),
      bytes(static_cast<float>(offered.volume.bytes)),
      packets(static_cast<float>(offered.volume.packets)),
      packet_squares(offered.volume.packet_squares),
      source_as(offered.flow.source_as),
      input_interface(offered.flow.input_interface),
      source_port(offered.flow.source_port),
      destination_port(offered.flow.destination_port),
      protocol(offered.flow.protocol),
      tcp_flags(offered.flow.tcp_flags) {}

float halve(std::vector<SampledFlow>& sample) {
  std::vector<float> priorities(sample.size());
  std::ranges::transform(sample, priorities.begin(), &SampledFlow::priority);
  const auto middle = priorities.begin() + std::ssize(priorities) / 2 - 1;
  std::ranges::nth_element(priorities, middle);
  auto kept = sample.begin();
  for (const SampledFlow& candidate : sample) {  // with no branch, which would go either way at random
    *kept = candidate;
    kept += candidate.priority > *middle ? 1 : 0;
  }
  sample.erase(kept, sample.end());
  return *middle;
}

std::vector<Talker> top_talkers(std::span<const SampledFlow> flows, float floor, std::size_t most_of_a_kind,
                                Duration width, const FlowNames& names) {
  const double seconds = to_seconds(width);
  std::vector<Talker> talkers;
  for (const TalkerKind kind : talker_kinds) {
    auto top = heaviest(flows, floor, least_talker_share,
                        [&](const SampledFlow& flow) { return key_of(flow, kind); });
    top.resize(std::min(top.size(), most_of_a_kind));
    for (const auto& [key, volume] : top) {
      Talker& talker = talkers.emplace_back(
          Talker{kind, label_of(key, kind, names), volume.bytes / seconds, volume.packets / seconds});
      if (!names.nodes) continue;
      const auto [origin, part] =
          heaviest(flows, floor, 0, [&, own = key](const SampledFlow& flow) {
            return key_of(flow, kind) == own
                       ? std::optional(TalkerKey{.number = static_cast<std::uint32_t>(flow.pair.origin)})
                       : std::nullopt;
          }).front();
      talker.origin = name_of(names.nodes, NodeId{origin.number});
      talker.origin_bytes_per_second = static_cast<float>(part.bytes / seconds);
      talker.origin_packets_per_second = static_cast<float>(part.packets / seconds);
    }
  }
  return talkers;
}

}  // namespace lacuna::flows
