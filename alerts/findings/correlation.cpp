#include "alerts/findings/correlation.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <iterator>
#include <map>

namespace lacuna::alerts {

namespace {

using kernels::Links;

constexpr struct MergingTuning {
  // Two series that step by six deviations in their last bin correlate by about this much.
  float least_correlation = 0.7F;
  // More groups than this that move as one have one cause, wherever they lie.
  std::size_t most_coincidences = 8;
  // Two groups belong together if one in so many of the smaller's series is linked to the other. Unrelated
  // faults whose scopes cross are linked through the pairs that they have in common, so those need more; and
  // so do a few links, which two failed nodes always have.
  int series_per_link = 6;
  int crossing_series_per_link = 4;
  int few_links = 2;
  int series_per_few_links = 2;
} merging_tuning;

// Some of the correlated series, laid out like a row of Links.
class SeriesSet {
 public:
  explicit SeriesSet(std::size_t series) : words_((series + Links::tile_side - 1) / Links::tile_side) {}

  std::uint64_t word(std::size_t tile) const { return words_[tile]; }
  bool has(std::size_t series) const { return (words_[series / Links::tile_side] & bit(series)) != 0; }
  void add(std::size_t series) { words_[series / Links::tile_side] |= bit(series); }
  void add(const SeriesSet& other) {
    std::ranges::transform(words_, other.words_, words_.begin(), std::bit_or{});
  }
  void add_neighbours(const Links& links, std::size_t series) {
    for (std::size_t tile = 0; tile < words_.size(); ++tile) words_[tile] |= links.word(series, tile);
  }

  int common(const SeriesSet& other) const {
    int count = 0;
    for (std::size_t tile = 0; tile < words_.size(); ++tile)
      count += std::popcount(words_[tile] & other.words_[tile]);
    return count;
  }
  int size() const { return common(*this); }

 private:
  static std::uint64_t bit(std::size_t series) { return std::uint64_t{1} << series % Links::tile_side; }

  std::vector<std::uint64_t> words_;
};

using Candidates = std::vector<const Anomaly*>;

Candidates strongest_series(std::span<const Anomaly> anomalies) {
  Candidates series;
  for (const Anomaly& anomaly : anomalies) {
    if (!anomaly.recent.empty()) series.push_back(&anomaly);
  }
  std::ranges::stable_sort(series, std::greater{}, &Anomaly::score);
  if (series.size() > max_correlated_pairs) series.resize(max_correlated_pairs);
  std::ranges::sort(series, {}, &Anomaly::scope);
  return series;
}

// Only the links between pairs with the same origin or the same destination.
Links with_an_end_in_common(Links links, const Candidates& series) {
  std::map<NodeId, SeriesSet> from;
  std::map<NodeId, SeriesSet> to;
  for (std::size_t index = 0; index < series.size(); ++index) {
    from.try_emplace(series[index]->scope.origin, series.size()).first->second.add(index);
    to.try_emplace(series[index]->scope.destination, series.size()).first->second.add(index);
  }
  for (std::size_t index = 0; index < series.size(); ++index) {
    const SeriesSet& same_origin = from.at(series[index]->scope.origin);
    const SeriesSet& same_destination = to.at(series[index]->scope.destination);
    for (std::size_t tile = 0; tile < links.tiles(); ++tile) {
      links.word(index, tile) &= same_origin.word(tile) | same_destination.word(tile);
    }
  }
  return links;
}

// Confirmed links, and those of them that are confirmed among pairs with an end in common.
struct ConfirmedLinks {
  Links any;
  Links near;
};

// One group, or several that have been merged.
struct LinkedGroup {
  LinkedGroup(Group first, const Candidates& series, const ConfirmedLinks& confirmed)
      : group(std::move(first)), own(series.size()), covered(own), reach(own), near_reach(own) {
    for (const Anomaly& member : group.members) {
      const auto found = std::ranges::lower_bound(series, member.scope, {}, &Anomaly::scope);
      if (found == series.end() || (*found)->scope != member.scope) continue;
      const auto index = static_cast<std::size_t>(found - series.begin());
      own.add(index);
      reach.add_neighbours(confirmed.any, index);
      near_reach.add_neighbours(confirmed.near, index);
    }
    for (std::size_t index = 0; index < series.size(); ++index) {
      if (series[index]->direction == direction() && covers(group.scope, series[index]->scope))
        covered.add(index);
    }
  }

  int direction() const { return group.members.front().direction; }

  void absorb(LinkedGroup other) {
    // So that the incident answers for the other's whole scope, even if no total was in alarm there.
    if (other.group.members.front().scope != other.group.scope) {
      group.members.push_back({.scope = other.group.scope, .direction = other.direction()});
    }
    std::ranges::move(other.group.members, std::back_inserter(group.members));
    own.add(other.own);
    covered.add(other.covered);
    reach.add(other.reach);
    near_reach.add(other.near_reach);
    is_merged = true;
  }

  Group group;
  SeriesSet own;
  SeriesSet covered;  // by its scope, whichever group they are in
  SeriesSet reach;
  SeriesSet near_reach;
  bool is_merged = false;
};

// Whether each has many series linked to the other, for the size of the smaller.
bool are_linked(const LinkedGroup& one, const LinkedGroup& other, SeriesSet LinkedGroup::* reach) {
  const int links = std::min(one.own.common(other.*reach), other.own.common(one.*reach));
  if (one.direction() != other.direction() || links == 0) return false;
  const int most_per_link = one.covered.common(other.covered) > 0 ? merging_tuning.crossing_series_per_link
                                                                  : merging_tuning.series_per_link;
  return (links > merging_tuning.few_links ? most_per_link : merging_tuning.series_per_few_links) * links >=
         std::min(one.own.size(), other.own.size());
}

// Whether a node's total is in alarm through pairs that move together and that another group has taken.
bool is_side_effect_of(const LinkedGroup& total, const LinkedGroup& source) {
  const int taken = total.covered.common(source.own);
  return total.direction() == source.direction() && taken > 1 && 2 * taken > total.covered.size() &&
         total.covered.common(source.near_reach) >= taken;
}

bool belong_together(const LinkedGroup& one, const LinkedGroup& other) {
  if (one.group.scope == whole_network || other.group.scope == whole_network) return false;
  return are_linked(one, other, &LinkedGroup::near_reach) || is_side_effect_of(one, other) ||
         is_side_effect_of(other, one);
}

// The larger gives its scope, so that the same one is likely to in the next bin.
void merge_neighbours(std::vector<LinkedGroup>& linked) {
  for (std::size_t before = 0; before != linked.size();) {
    before = linked.size();
    for (auto one = linked.begin(); one != linked.end(); ++one) {
      for (auto other = one + 1; other != linked.end();) {
        if (!belong_together(*one, *other)) {
          ++other;
          continue;
        }
        if (other->own.size() > one->own.size()) std::iter_swap(one, other);
        one->absorb(std::move(*other));
        other = linked.erase(other);
      }
    }
  }
}

// Many groups that are linked, through any pairs, have no scope short of the whole network.
void merge_widespread(std::vector<LinkedGroup>& linked) {
  for (std::size_t first = 0; first + merging_tuning.most_coincidences < linked.size(); ++first) {
    std::vector<std::size_t> component{first};
    for (std::size_t next = 0; next < component.size(); ++next) {
      for (std::size_t other = first + 1; other < linked.size(); ++other) {
        if (are_linked(linked[component[next]], linked[other], &LinkedGroup::reach) &&
            std::ranges::count(component, other) == 0) {
          component.push_back(other);
        }
      }
    }
    if (component.size() <= merging_tuning.most_coincidences) continue;
    std::ranges::sort(component, std::greater{});
    component.pop_back();
    for (const std::size_t other : component) {
      linked[first].absorb(std::move(linked[other]));
      linked.erase(linked.begin() + static_cast<std::ptrdiff_t>(other));
    }
    linked[first].group.scope = whole_network;
  }
}

// A merged group takes in the pairs that move with it but are in no group, before they raise an alarm alone.
void add_ungrouped_pairs(std::vector<LinkedGroup>& linked, const Candidates& series) {
  for (std::size_t index = 0; index < series.size(); ++index) {
    if (std::ranges::any_of(linked, [&](const LinkedGroup& one) { return one.own.has(index); })) continue;
    const auto home = std::ranges::find_if(linked, [&](const LinkedGroup& one) {
      return one.is_merged && one.direction() == series[index]->direction && one.near_reach.has(index);
    });
    if (home != linked.end()) home->group.members.push_back(*series[index]);
  }
}

}  // namespace

std::vector<Group> GroupMerger::merge(std::vector<Group> groups, std::span<const Anomaly> anomalies) {
  if (groups.size() < 2) return groups;
  const Candidates series = strongest_series(anomalies);
  std::vector<kernels::Profile> profiles;
  profiles.reserve(series.size());
  for (const Anomaly* anomaly : series) profiles.push_back(kernels::profile_of(anomaly->recent));
  const ConfirmedLinks confirmed =
      correlators_.run(series.size() >= kernels::least_gpu_profiles, [&](kernels::Correlator& correlator) {
        const Links links = correlator.correlate(profiles, merging_tuning.least_correlation);
        return ConfirmedLinks{correlator.confirm(links),
                              correlator.confirm(with_an_end_in_common(links, series))};
      });

  std::vector<LinkedGroup> linked;
  linked.reserve(groups.size());
  for (Group& group : groups) linked.emplace_back(std::move(group), series, confirmed);
  merge_neighbours(linked);
  // A merged group goes first, so that its incident is there for what it has missed.
  const auto merged_size = [](const LinkedGroup& one) { return one.is_merged ? one.own.size() : 0; };
  std::ranges::stable_sort(linked, std::greater{}, merged_size);
  merge_widespread(linked);
  add_ungrouped_pairs(linked, series);
  groups.clear();
  for (LinkedGroup& one : linked) groups.push_back(std::move(one.group));
  return groups;
}

}  // namespace lacuna::alerts
