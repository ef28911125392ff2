#include "alerts/correlation.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <iterator>
#include <map>

namespace lacuna::alerts {

namespace {

using kernels::Links;

// Two series that step by six deviations in their last bin correlate by about this much.
constexpr float least_correlation = 0.7F;
// More groups than this that move as one have one cause, wherever they lie.
constexpr std::size_t most_coincidences = 8;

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

using Series = std::vector<const Anomaly*>;

Series strongest_series(std::span<const Anomaly> anomalies) {
  Series series;
  for (const Anomaly& anomaly : anomalies) {
    if (!anomaly.trail.empty()) series.push_back(&anomaly);
  }
  std::ranges::stable_sort(series, std::greater{}, &Anomaly::score);
  if (series.size() > max_correlated_pairs) series.resize(max_correlated_pairs);
  std::ranges::sort(series, {}, &Anomaly::scope);
  return series;
}

// Only the links between pairs with the same origin or the same destination.
Links with_an_end_in_common(Links links, const Series& series) {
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
struct Ties {
  Links any;
  Links near;
};

// One group, or several that have been joined.
struct Cluster {
  Cluster(Group first, const Series& series, const Ties& ties)
      : group(std::move(first)), own(series.size()), covered(own), reach(own), near_reach(own) {
    for (const Anomaly& member : group.members) {
      const auto found = std::ranges::lower_bound(series, member.scope, {}, &Anomaly::scope);
      if (found == series.end() || (*found)->scope != member.scope) continue;
      const auto index = static_cast<std::size_t>(found - series.begin());
      own.add(index);
      reach.add_neighbours(ties.any, index);
      near_reach.add_neighbours(ties.near, index);
    }
    for (std::size_t index = 0; index < series.size(); ++index) {
      if (series[index]->direction == direction() && covers(group.scope, series[index]->scope))
        covered.add(index);
    }
  }

  int direction() const { return group.members.front().direction; }

  void absorb(Cluster other) {
    // So that the incident answers for the other's whole scope, even if no total was in alarm there.
    if (other.group.members.front().scope != other.group.scope) {
      group.members.push_back({.scope = other.group.scope, .direction = other.direction()});
    }
    std::ranges::move(other.group.members, std::back_inserter(group.members));
    own.add(other.own);
    covered.add(other.covered);
    reach.add(other.reach);
    near_reach.add(other.near_reach);
    is_joined = true;
  }

  Group group;
  SeriesSet own;
  SeriesSet covered;  // by its scope, whichever group they are in
  SeriesSet reach;
  SeriesSet near_reach;
  bool is_joined = false;
};

// Whether each has many series tied to the other, for the size of the smaller: half, or if that is more than
// two, a sixth. Unrelated faults whose scopes cross are tied through the pairs that they have in common, up
// to two for two failed nodes, so those need a quarter.
bool are_tied(const Cluster& one, const Cluster& other, SeriesSet Cluster::* reach) {
  const int tied = std::min(one.own.common(other.*reach), other.own.common(one.*reach));
  if (one.direction() != other.direction() || tied == 0) return false;
  const int most_per_tie = one.covered.common(other.covered) > 0 ? 4 : 6;
  return (tied > 2 ? most_per_tie : 2) * tied >= std::min(one.own.size(), other.own.size());
}

// Whether a node's total is in alarm through pairs that move together and that another cluster has taken.
bool is_echo(const Cluster& echo, const Cluster& source) {
  const int taken = echo.covered.common(source.own);
  return echo.direction() == source.direction() && taken > 1 && 2 * taken > echo.covered.size() &&
         echo.covered.common(source.near_reach) >= taken;
}

bool belong_together(const Cluster& one, const Cluster& other) {
  if (one.group.scope == whole_network || other.group.scope == whole_network) return false;
  return are_tied(one, other, &Cluster::near_reach) || is_echo(one, other) || is_echo(other, one);
}

// The larger gives its scope, so that the same one is likely to in the next bin.
void join_neighbours(std::vector<Cluster>& clusters) {
  for (std::size_t before = 0; before != clusters.size();) {
    before = clusters.size();
    for (auto one = clusters.begin(); one != clusters.end(); ++one) {
      for (auto other = one + 1; other != clusters.end();) {
        if (!belong_together(*one, *other)) {
          ++other;
          continue;
        }
        if (other->own.size() > one->own.size()) std::iter_swap(one, other);
        one->absorb(std::move(*other));
        other = clusters.erase(other);
      }
    }
  }
}

// A crowd has no scope short of the whole network.
void join_crowds(std::vector<Cluster>& clusters) {
  for (std::size_t first = 0; first + most_coincidences < clusters.size(); ++first) {
    std::vector<std::size_t> crowd{first};
    for (std::size_t next = 0; next < crowd.size(); ++next) {
      for (std::size_t other = first + 1; other < clusters.size(); ++other) {
        if (are_tied(clusters[crowd[next]], clusters[other], &Cluster::reach) &&
            std::ranges::count(crowd, other) == 0) {
          crowd.push_back(other);
        }
      }
    }
    if (crowd.size() <= most_coincidences) continue;
    std::ranges::sort(crowd, std::greater{});
    crowd.pop_back();
    for (const std::size_t other : crowd) {
      clusters[first].absorb(std::move(clusters[other]));
      clusters.erase(clusters.begin() + static_cast<std::ptrdiff_t>(other));
    }
    clusters[first].group.scope = whole_network;
  }
}

// A joined group takes in the pairs that move with it but are in no group, before they raise an alarm alone.
void adopt_strays(std::vector<Cluster>& clusters, const Series& series) {
  for (std::size_t index = 0; index < series.size(); ++index) {
    if (std::ranges::any_of(clusters, [&](const Cluster& cluster) { return cluster.own.has(index); }))
      continue;
    const auto home = std::ranges::find_if(clusters, [&](const Cluster& cluster) {
      return cluster.is_joined && cluster.direction() == series[index]->direction &&
             cluster.near_reach.has(index);
    });
    if (home != clusters.end()) home->group.members.push_back(*series[index]);
  }
}

}  // namespace

std::vector<Group> Joiner::join(std::vector<Group> groups, std::span<const Anomaly> anomalies) {
  if (groups.size() < 2) return groups;
  const Series series = strongest_series(anomalies);
  std::vector<kernels::Profile> profiles;
  profiles.reserve(series.size());
  for (const Anomaly* anomaly : series) profiles.push_back(kernels::profile_of(anomaly->trail));
  const Ties ties =
      correlators_.run(series.size() >= kernels::least_gpu_profiles, [&](kernels::Correlator& correlator) {
        const Links links = correlator.correlate(profiles, least_correlation);
        return Ties{correlator.confirm(links), correlator.confirm(with_an_end_in_common(links, series))};
      });

  std::vector<Cluster> clusters;
  clusters.reserve(groups.size());
  for (Group& group : groups) clusters.emplace_back(std::move(group), series, ties);
  join_neighbours(clusters);
  // A joined group goes first, so that its incident is there for what it has missed.
  const auto joined_size = [](const Cluster& cluster) { return cluster.is_joined ? cluster.own.size() : 0; };
  std::ranges::stable_sort(clusters, std::greater{}, joined_size);
  join_crowds(clusters);
  adopt_strays(clusters, series);
  groups.clear();
  for (Cluster& cluster : clusters) groups.push_back(std::move(cluster.group));
  return groups;
}

}  // namespace lacuna::alerts
