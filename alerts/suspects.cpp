#include "alerts/suspects.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <ranges>
#include <utility>

#include "alerts/suspects_causes.hpp"

namespace lacuna::alerts {

namespace {

// In deviations: a member is anomalous from the first of these, and beyond doubt from the second. Any other
// pair must reach the third, and none weighs more than the fourth.
constexpr float doubtful_residual = 1;
constexpr float certain_residual = 4;
constexpr float outsider_residual = 2.5F;
constexpr float heaviest_residual = 16;
// A pair that is noisier than this, in the logarithm, might hide a fault, and its word counts for less.
constexpr float clear_deviation = 0.2F;
// Every cause is granted this many sound pairs, so that one with a single pair is not convicted by it.
constexpr float granted_alibi = 1;
// Where a node and a link explain the same pairs, as at a node with one link, the node comes first.
constexpr float link_odds = 0.8F;
constexpr double least_listed_score = 0.02;
// A conviction takes this share of a cause's pairs, and this share of the first suspect's rank.
constexpr float convicting_guilt = 0.6F;
constexpr float convicting_rank = 0.4F;
// It may also leave unexplained only one member that is beyond doubt, and one more for each this many.
constexpr std::size_t members_per_stray = 50;

float clarity_of(float deviation) {
  return std::min(clear_deviation / deviation, 1.F);
}

struct Witness {
  Pair pair;
  float residual = 0;  // in deviations; once it is called, in the incident's direction
  float clarity = 1;
  bool is_member = false;

  float certainty() const {
    return std::min((residual - doubtful_residual) / (certain_residual - doubtful_residual), 1.F);
  }
  float weight() const { return certainty() * std::min(residual, heaviest_residual); }
};

// What all the incidents of a bin have in common.
class Survey {
 public:
  Survey(const Scene& scene, NodeNames names, bool is_open, Topology& topology)
      : causes(std::move(names), topology), scene_(scene), is_open_(is_open) {
    std::vector<Causes::Amount> busy;
    for_each_pair(scene.model, whole_network, [&](const PairView& view) {
      if (view.usual <= 0 || (!view.counted && !is_open)) return;
      busy.push_back({view.pair, clarity_of(deviation(view))});
      if (is_open) return;
      const float expected = scene.expected_before(view, scene.verdicts[view.slot].test);
      const float residual = log_ratio(view.observed, expected) / deviation(view);
      if (std::abs(residual) >= outsider_residual)
        outliers_.push_back({view.pair, residual, busy.back().amount});
    });
    loads = causes.loads(busy);
  }

  // The anomalous members, then the other pairs that moved as most of them did; the strongest first.
  std::vector<Witness> witnesses(std::span<const Member> members) const {
    std::vector<Witness> called;
    float balance = 0;
    for (const Member& member : members) {
      const float noise = deviation(view_of(scene_.model, member.pair));
      const float residual =
          static_cast<float>(member.direction) * log_ratio(member.observed, member.expected) / noise;
      if (residual <= doubtful_residual || !std::isfinite(residual)) continue;
      called.push_back({member.pair, residual, clarity_of(noise), true});
      balance += static_cast<float>(member.direction) * called.back().weight();
    }
    for (Witness outlier : outliers_) {
      outlier.residual *= std::copysign(1.F, balance);
      if (outlier.residual > 0 && !std::ranges::binary_search(members, outlier.pair, {}, &Member::pair)) {
        called.push_back(outlier);
      }
    }
    std::ranges::stable_sort(called, std::greater{}, [](const Witness& witness) {
      return std::pair(witness.is_member, witness.residual);
    });
    return called;
  }

  Causes causes;
  std::vector<float> loads;  // by cause: how many pairs would show its failure

 private:
  float deviation(const PairView& view) const {
    return is_open_ || view.usual <= 0 ? clear_deviation : scene_.deviation(view);
  }

  Scene scene_;
  bool is_open_;
  std::vector<Witness> outliers_;
};

struct Evidence {
  kernels::Graph graph;      // the witnesses are its first vertices, and the causes follow
  std::vector<float> guilt;  // by cause: the share of its pairs that are anomalous
};

// Drops the witnesses for which there is no room.
Evidence gather(std::vector<Witness>& witnesses, const Survey& survey) {
  kernels::Graph graph;
  std::vector<float> guilt(survey.causes.size());
  std::vector<std::vector<kernels::Target>> victims(survey.causes.size());
  for (std::uint32_t vertex = 0; vertex < witnesses.size() && graph.targets.size() < max_dependencies;
       ++vertex) {
    const Witness& witness = witnesses[vertex];
    survey.causes.append(witness.pair, graph.targets);
    graph.end_vertex();
    for (const auto [cause, share] : graph.edges(vertex)) {
      guilt[cause] += share * witness.clarity * witness.certainty();
      victims[cause].push_back({vertex, share * witness.weight()});
    }
  }
  witnesses.resize(graph.vertices());
  std::ranges::transform(guilt, survey.loads, guilt.begin(), [](float harmed, float load) {
    return harmed / (std::max(load, harmed) + granted_alibi);
  });
  for (auto& [cause, weight] : graph.targets) {
    weight *= guilt[cause] * guilt[cause] * guilt[cause] * (survey.causes.is_link(cause) ? link_odds : 1);
    cause += static_cast<std::uint32_t>(witnesses.size());
  }
  for (const std::vector<kernels::Target>& edges : victims) {
    graph.targets.insert(graph.targets.end(), edges.begin(), edges.end());
    graph.end_vertex();
  }
  // Products of small shares can underflow.
  for (kernels::Target& edge : graph.targets) edge.weight = std::max(edge.weight, 1e-30F);
  return {std::move(graph), std::move(guilt)};
}

// Each suspect has the rank of its likeliest cause.
std::vector<Suspect> shortlist(const std::map<std::size_t, float>& ranks, const Causes& causes) {
  std::map<std::pair<SuspectKind, std::string>, double> best;
  for (const auto& [cause, rank] : ranks) {
    const Suspect suspect = causes.suspect(cause);
    double& score = best[{suspect.kind, suspect.name}];
    score = std::max<double>(score, rank);
  }
  double total = 1e-30;
  for (const auto& [suspect, score] : best) total += score;
  std::vector<Suspect> suspects;
  suspects.reserve(best.size());
  for (const auto& [suspect, score] : best)
    suspects.push_back({suspect.first, suspect.second, score / total});
  std::ranges::stable_sort(suspects, std::greater{}, &Suspect::score);
  while (suspects.size() > max_suspects ||
         (suspects.size() > 1 && suspects.back().score < least_listed_score)) {
    suspects.pop_back();
  }
  suspects.shrink_to_fit();
  return suspects;
}

// A router that carries most of a failed neighbour's traffic looks guilty, but the rest has gone wrong too.
bool explains(std::size_t cause_vertex, std::span<const Witness> members, const kernels::Graph& graph) {
  std::size_t strays = 0;
  for (std::size_t vertex = 0; vertex < members.size() && members[vertex].residual >= certain_residual;
       ++vertex) {
    if (std::ranges::count(graph.edges(vertex), cause_vertex, &kernels::Target::vertex) == 0) ++strays;
  }
  return strays <= 1 + members.size() / members_per_stray;
}

Accusation investigate(std::span<const Member> members, const Survey& survey, kernels::PageRank& pagerank) {
  std::vector<Witness> witnesses = survey.witnesses(members);
  if (witnesses.empty() || !witnesses.front().is_member) return {};
  const auto [graph, guilt] = gather(witnesses, survey);
  std::vector<kernels::Target> seeds;
  for (std::uint32_t vertex = 0; vertex < witnesses.size() && witnesses[vertex].is_member; ++vertex) {
    seeds.push_back({vertex, witnesses[vertex].weight()});
  }
  const std::vector<float> ranks = pagerank.rank(graph, seeds);
  // A walk can stray to another incident's cause, which none of this one's pairs depends on.
  std::map<std::size_t, float> involved;
  for (const kernels::Target& edge : std::span(graph.targets).first(graph.starts[seeds.size()])) {
    involved.try_emplace(edge.vertex - witnesses.size(), ranks[edge.vertex]);
  }
  Accusation accusation{.suspects = shortlist(involved, survey.causes)};
  const float highest = std::ranges::max(involved | std::views::values);
  for (const auto& [cause, rank] : involved) {
    if (survey.causes.is_on_route(cause) && guilt[cause] >= convicting_guilt &&
        rank >= convicting_rank * highest &&
        explains(witnesses.size() + cause, std::span(witnesses).first(seeds.size()), graph)) {
      accusation.convicted.push_back(survey.causes.suspect(cause));
    }
  }
  return accusation;
}

}  // namespace

Blame Investigator::blame_in(const Scene& scene, NodeNames names, bool is_open) {
  return [this, scene, names = std::move(names), is_open,
          survey = std::shared_ptr<Survey>()](std::span<const Member> members) mutable {
    if (!survey) survey = std::make_shared<Survey>(scene, names, is_open, topology_);
    return investigate(members, *survey, pagerank_);
  };
}

}  // namespace lacuna::alerts
