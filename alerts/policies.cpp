#include "alerts/policies.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

namespace lacuna::alerts {

namespace {

enum Pattern : std::uint8_t { origin_pattern = 1, destination_pattern = 2, node_pattern = 4 };

// The patterns that narrow the policy, and that `chosen` accepts.
template <typename Chosen>
std::uint8_t patterns_of(const Policy& policy, const Chosen& chosen) {
  const auto bit = [&](const std::string& pattern, Pattern own) {
    return pattern != any_node_name && chosen(pattern) ? own : 0;
  };
  return bit(policy.origin, origin_pattern) | bit(policy.destination, destination_pattern) |
         bit(policy.node, node_pattern);
}

std::uint8_t needed_patterns(const Policy& policy) {
  return patterns_of(policy, [](const std::string&) { return true; });
}

}  // namespace

std::optional<double> Treatment::min_rate_of(Measure measure) const {
  if (measure != Measure::packets) return min_rate;
  return min_packet_rate || !min_rate ? min_packet_rate : *min_rate / modest_packet_bytes;
}

Policies::Policies(std::vector<Policy> policies, double general_sensitivity)
    : policies_(std::move(policies)),
      general_sensitivity_(general_sensitivity),
      of_any_node_(matches_of(std::string(any_node_name))) {
  for (const Policy& policy : policies_) {
    watches_any_ |= policy.watch.value_or(false);
    highest_gain_ =
        std::max(highest_gain_, static_cast<float>(policy.sensitivity.value_or(0) / general_sensitivity));
  }
}

std::vector<Policies::Match> Policies::matches_of(const std::string& name) const {
  const auto fits = [&](const std::string& pattern) {
    return name != any_node_name && (pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0);
  };
  std::vector<Match> matches;
  for (std::uint32_t index = 0; index < policies_.size(); ++index) {
    const std::uint8_t patterns = patterns_of(policies_[index], fits);
    if (patterns != 0 || needed_patterns(policies_[index]) == 0) matches.push_back({index, patterns});
  }
  return matches;
}

void Policies::name_nodes(const NodeNames& names) {
  if (empty() || names == names_) return;
  by_node_.resize(names->size());
  for (std::size_t node = 0; node < names->size(); ++node) {
    if (!names_ || node >= names_->size() || (*names_)[node] != (*names)[node])
      by_node_[node] = matches_of((*names)[node]);
  }
  names_ = names;
}

template <typename Visit>
void Policies::for_each(std::span<const Match> origin, std::span<const Match> destination,
                        Visit visit) const {
  const auto next = [](std::span<const Match> rest) {
    return rest.empty() ? UINT32_MAX : rest.front().policy;
  };
  while (!origin.empty() || !destination.empty()) {
    const std::uint32_t index = std::min(next(origin), next(destination));
    const auto take = [&](std::span<const Match>& rest, Pattern end) {
      return next(rest) == index
                 ? std::exchange(rest, rest.subspan(1)).front().patterns & (end | node_pattern)
                 : 0;
    };
    if ((take(origin, origin_pattern) | take(destination, destination_pattern)) ==
        needed_patterns(policies_[index]))
      visit(policies_[index]);
  }
}

Treatment Policies::of(Pair scope) const {
  const auto matches = [&](NodeId node) -> const std::vector<Match>& {
    return index_of(node) < by_node_.size() ? by_node_[index_of(node)] : of_any_node_;
  };
  Treatment treatment;
  for_each(matches(scope.origin), matches(scope.destination), [&](const Policy& policy) {
    if (policy.sensitivity) treatment.gain = static_cast<float>(*policy.sensitivity / general_sensitivity_);
    if (policy.min_rate) treatment.min_rate = policy.min_rate;
    if (policy.min_packet_rate) treatment.min_packet_rate = policy.min_packet_rate;
    treatment.watch = policy.watch.value_or(treatment.watch);
    treatment.habits = policy.habits.value_or(treatment.habits);
  });
  return treatment;
}

std::vector<PairSlot> Policies::watched(const ForecastFrame& frame, const Workers& workers) const {
  if (!watches_any_) return {};
  return workers.collect<PairSlot>(frame.pairs.size(), [&](std::size_t index, std::vector<PairSlot>& list) {
    if (of(frame.pairs[index].pair).watch) list.push_back(frame.pairs[index]);
  });
}

std::vector<Lanes> Policies::watched_lanes(const ForecastFrame& frame, const Workers& workers) const {
  std::vector<Lanes> lanes(watches_any_ ? frame.block_count() : 0);
  for (const PairSlot known : watched(frame, workers))
    lanes[known.slot / lane_count][known.slot % lane_count] = 1;
  return lanes;
}

Labels Policies::labels_of(const std::string& origin, const std::string& destination) const {
  Labels labels;
  for_each(matches_of(origin), matches_of(destination), [&](const Policy& policy) {
    for (const auto& [name, value] : policy.labels) labels[name] = value;
  });
  return labels;
}

Labels Policies::labels_of(const Incident& incident) const {
  Labels shared;
  for (const IncidentPair& pair : incident.pairs) {
    const Labels own = labels_of(pair.origin, pair.destination);
    if (&pair == incident.pairs.data()) shared = own;
    std::erase_if(shared, [&](const auto& label) { return std::ranges::count(own, label) == 0; });
  }
  Labels labels = labels_of(incident.origin, incident.destination);
  labels.merge(shared);
  // As in Prometheus, a label with no value is no label. A later policy can so take one away.
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  return labels;
}

}  // namespace lacuna::alerts
