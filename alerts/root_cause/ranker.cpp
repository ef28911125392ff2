#include "alerts/root_cause/ranker.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <utility>

#include "alerts/root_cause/causes.hpp"

namespace lacuna::alerts {

namespace {

constexpr struct RankingTuning {
  // In deviations: a member is anomalous from the first of these, and beyond doubt from the second. Any other
  // pair must reach the third, and none weighs more than the fourth.
  float doubtful_residual = 1;
  float certain_residual = 4;
  float outsider_residual = 2.5F;
  float heaviest_residual = 16;
  // A pair that is noisier than this, in the logarithm, might hide a fault, and so weighs less.
  float clear_deviation = 0.2F;
  // Every cause is taken to have this many healthy pairs more, so that one with a single pair is not certain.
  float prior_healthy_pairs = 1;
  // Where a node and a link explain the same pairs, as at a node with one link, the node comes first.
  float link_odds = 0.8F;
  double least_listed_score = 0.02;
  // A cause is confirmed if this share of its pairs are anomalous, and it has this share of the first
  // suspect's rank.
  float confirming_share = 0.6F;
  float confirming_rank = 0.4F;
  // It may also leave unexplained only one member that is beyond doubt, and one more for each this many.
  std::size_t members_per_stray = 50;
} ranking_tuning;

float clarity_of(float deviation) {
  return std::min(ranking_tuning.clear_deviation / deviation, 1.F);
}

struct AnomalousPair {
  Pair pair;
  float residual = 0;  // in deviations; for an incident, in the incident's direction
  float clarity = 1;
  int direction = 0;  // as a member of the incident, if it is one

  bool is_member() const { return direction != 0; }

  float certainty() const {
    return std::min((residual - ranking_tuning.doubtful_residual) /
                        (ranking_tuning.certain_residual - ranking_tuning.doubtful_residual),
                    1.F);
  }
  float weight() const { return certainty() * std::min(residual, ranking_tuning.heaviest_residual); }
};

// What all the incidents of a bin have in common.
class BinEvidence {
 public:
  BinEvidence(const ScoredBin& scored, NodeNames names, bool is_open, Topology& topology,
              const Workers& workers)
      : causes(std::move(names), topology), scored_(scored), is_open_(is_open), workers_(workers) {
    const ForecastFrame& frame = scored.frame;
    std::vector<Causes::Amount> busy(frame.pairs.size());
    outliers_ = workers.collect<AnomalousPair>(busy.size(), [&](std::size_t index, auto& outliers) {
      const PairForecast view = frame.at(frame.pairs[index]);
      if (view.usual <= 0 || (!view.is_counted() && !is_open)) return;
      busy[index] = {view.pair, clarity_of(deviation(view))};
      if (is_open) return;
      const float expected = scored.expected_before(view, scored.scores[view.slot].test);
      const float residual = log_ratio(view.observed(), expected) / deviation(view);
      if (std::abs(residual) >= ranking_tuning.outsider_residual)
        outliers.push_back({view.pair, residual, busy[index].amount});
    });
    std::erase_if(busy, [](Causes::Amount own) { return own.amount == 0; });
    loads = causes.loads(busy);
  }

  // The anomalous members, then the other pairs that moved as most of them did; the strongest first.
  std::vector<AnomalousPair> anomalous_pairs(std::span<const Member> members) const {
    std::vector<AnomalousPair> pairs =
        workers_.collect<AnomalousPair>(members.size(), [&](std::size_t index, auto& list) {
          const Member& member = members[index];
          const float noise = deviation(scored_.frame.at(member.pair));
          const float residual =
              static_cast<float>(member.direction) * log_ratio(member.observed, member.expected) / noise;
          if (residual <= ranking_tuning.doubtful_residual || !std::isfinite(residual)) return;
          list.push_back({member.pair, residual, clarity_of(noise), member.direction});
        });
    float balance = 0;
    for (const AnomalousPair& member : pairs)
      balance += static_cast<float>(member.direction) * member.weight();
    for (AnomalousPair outlier : outliers_) {
      outlier.residual *= std::copysign(1.F, balance);
      if (outlier.residual > 0 && !std::ranges::binary_search(members, outlier.pair, {}, &Member::pair)) {
        pairs.push_back(outlier);
      }
    }
    std::ranges::stable_sort(pairs, std::greater{}, [](const AnomalousPair& one) {
      return std::pair(one.is_member(), one.residual);
    });
    return pairs;
  }

  Causes causes;
  std::vector<float> loads;  // by cause: how many pairs would show its failure

 private:
  float deviation(const PairForecast& view) const {
    return is_open_ || view.usual <= 0 ? ranking_tuning.clear_deviation : scored_.deviation(view);
  }

  ScoredBin scored_;
  bool is_open_;
  const Workers& workers_;
  std::vector<AnomalousPair> outliers_;
};

struct CauseGraph {
  kernels::Graph graph;         // the anomalous pairs are its first vertices, and the causes follow
  std::vector<float> affected;  // by cause: the share of its pairs that are anomalous
};

// Drops the anomalous pairs for which there is no room.
CauseGraph build_graph(std::vector<AnomalousPair>& anomalous, const BinEvidence& evidence) {
  kernels::Graph graph;
  std::vector<float> affected(evidence.causes.size());
  std::vector<std::uint32_t> dependants(evidence.causes.size());  // counted, and then where the next one goes
  for (std::uint32_t vertex = 0; vertex < anomalous.size() && graph.targets.size() < max_dependencies;
       ++vertex) {
    const AnomalousPair& one = anomalous[vertex];
    evidence.causes.append(one.pair, graph.targets);
    graph.end_vertex();
    for (const auto [cause, share] : graph.edges(vertex)) {
      affected[cause] += share * one.clarity * one.certainty();
      ++dependants[cause];
    }
  }
  anomalous.resize(graph.vertices());
  std::ranges::transform(affected, evidence.loads, affected.begin(), [](float anomalous_load, float load) {
    return anomalous_load / (std::max(load, anomalous_load) + ranking_tuning.prior_healthy_pairs);
  });
  for (std::uint32_t& count : dependants) {
    graph.targets.resize(graph.targets.size() + std::exchange(count, graph.targets.size()));
    graph.end_vertex();
  }
  for (std::uint32_t vertex = 0; vertex < anomalous.size(); ++vertex) {
    for (std::size_t edge = graph.starts[vertex]; edge < graph.starts[vertex + 1]; ++edge) {
      auto& [cause, weight] = graph.targets[edge];
      graph.targets[dependants[cause]++] = {vertex, weight * anomalous[vertex].weight()};
      weight *= affected[cause] * affected[cause] * affected[cause] *
                (evidence.causes.is_link(cause) ? ranking_tuning.link_odds : 1);
      cause += static_cast<std::uint32_t>(anomalous.size());
    }
  }
  // Products of small shares can underflow.
  for (kernels::Target& edge : graph.targets) edge.weight = std::max(edge.weight, lanes::tiny);
  return {std::move(graph), std::move(affected)};
}

// Each suspect has the rank of its likeliest cause.
std::vector<Suspect> shortlist(std::span<const float> ranks, const Causes& causes) {
  std::map<std::pair<SuspectKind, std::string>, double> best;
  for (std::size_t cause = 0; cause < ranks.size(); ++cause) {
    if (ranks[cause] == 0) continue;
    const Suspect suspect = causes.suspect(cause);
    double& score = best[{suspect.kind, suspect.name}];
    score = std::max<double>(score, ranks[cause]);
  }
  double total = std::numeric_limits<float>::min();
  for (const auto& [suspect, score] : best) total += score;
  std::vector<Suspect> suspects;
  suspects.reserve(best.size());
  for (const auto& [suspect, score] : best)
    suspects.push_back({suspect.first, suspect.second, score / total});
  std::ranges::stable_sort(suspects, std::greater{}, &Suspect::score);
  while (suspects.size() > max_suspects ||
         (suspects.size() > 1 && suspects.back().score < ranking_tuning.least_listed_score)) {
    suspects.pop_back();
  }
  suspects.shrink_to_fit();
  return suspects;
}

// A router that carries most of a failed neighbour's traffic looks like the cause, but the rest has gone
// wrong too.
bool explains(std::size_t cause_vertex, std::span<const AnomalousPair> members, const kernels::Graph& graph) {
  std::size_t strays = 0;
  for (std::size_t vertex = 0;
       vertex < members.size() && members[vertex].residual >= ranking_tuning.certain_residual; ++vertex) {
    if (std::ranges::count(graph.edges(vertex), cause_vertex, &kernels::Target::vertex) == 0) ++strays;
  }
  return strays <= 1 + members.size() / ranking_tuning.members_per_stray;
}

RootCause rank_causes(std::span<const Member> members, const BinEvidence& evidence,
                      kernels::PageRank& pagerank) {
  std::vector<AnomalousPair> anomalous = evidence.anomalous_pairs(members);
  if (anomalous.empty() || !anomalous.front().is_member()) return {};
  const auto [graph, affected] = build_graph(anomalous, evidence);
  std::vector<kernels::Target> seeds;
  for (std::uint32_t vertex = 0; vertex < anomalous.size() && anomalous[vertex].is_member(); ++vertex) {
    seeds.push_back({vertex, anomalous[vertex].weight()});
  }
  const std::vector<float> ranks = pagerank.rank(graph, seeds);
  // A walk can stray to another incident's cause, which none of this one's pairs depends on.
  std::vector<float> involved(evidence.causes.size());  // by cause: its rank
  for (const kernels::Target& edge : std::span(graph.targets).first(graph.starts[seeds.size()]))
    involved[edge.vertex - anomalous.size()] = std::max(ranks[edge.vertex], lanes::tiny);
  RootCause root_cause{.suspects = shortlist(involved, evidence.causes)};
  const float highest = std::ranges::max(involved);
  for (std::size_t cause = 0; cause < involved.size(); ++cause) {
    if (evidence.causes.is_on_route(cause) && affected[cause] >= ranking_tuning.confirming_share &&
        involved[cause] >= ranking_tuning.confirming_rank * highest &&
        explains(anomalous.size() + cause, std::span(anomalous).first(seeds.size()), graph)) {
      root_cause.confirmed.push_back(evidence.causes.suspect(cause));
    }
  }
  return root_cause;
}

}  // namespace

FindRootCause CauseRanker::finder_for(const ScoredBin& scored, NodeNames names, bool is_open,
                                      const Workers& workers) {
  return [this, scored, names = std::move(names), is_open, &workers,
          evidence = std::shared_ptr<BinEvidence>()](std::span<const Member> members) mutable {
    if (!members.empty() && members.front().pair.is_total()) {
      const NodeId node = std::min(members.front().pair.origin, members.front().pair.destination);
      return node == any_node
                 ? RootCause{}
                 : RootCause{.suspects = {{SuspectKind::node, std::string(name_of(names, node)), 1}}};
    }
    if (!evidence) evidence = std::make_shared<BinEvidence>(scored, names, is_open, topology_, workers);
    return rank_causes(members, *evidence, pagerank_);
  };
}

}  // namespace lacuna::alerts
