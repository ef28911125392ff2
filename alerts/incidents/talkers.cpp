#include "alerts/incidents/talkers.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>

namespace lacuna::alerts {

std::vector<Talker> talkers_of(const Incident& incident, const ClosedBin& bin) {
  constexpr std::size_t most_of_a_kind = 5;
  std::map<std::pair<TalkerKind, std::string>, FlowRates> sums;
  for (const auto& [destination, talkers] : bin.talkers) {
    if (incident.destination != any_node_name && incident.destination != name_of(bin.nodes, destination))
      continue;
    for (const Talker& talker : talkers) {
      // Whatever its origin, one that leads during a rise is likely to be part of it.
      const bool is_whole = incident.origin == any_node_name ||
                            (talker.origin.empty() && incident.observed > incident.expected);
      if (!is_whole && talker.origin != incident.origin) continue;
      auto& [bytes, packets] = sums[{talker.kind, talker.label}];
      bytes += is_whole ? talker.bytes_per_second : talker.origin_bytes_per_second;
      packets += is_whole ? talker.packets_per_second : talker.origin_packets_per_second;
    }
  }
  std::vector<Talker> talkers;
  talkers.reserve(sums.size());
  for (const auto& [key, rates] : sums) talkers.push_back({key.first, key.second, rates[0], rates[1]});
  std::ranges::stable_sort(talkers, {}, [](const Talker& talker) {
    return std::tuple(talker.kind, -talker_weight(talker.bytes_per_second, talker.packets_per_second));
  });
  std::map<TalkerKind, std::size_t> taken;
  std::erase_if(talkers, [&](const Talker& talker) { return ++taken[talker.kind] > most_of_a_kind; });
  return talkers;
}

}  // namespace lacuna::alerts
