#include "ingest/generator/mesh_generator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <utility>

#include "core/error.hpp"

namespace lacuna::ingest {
namespace {

// Times are round trips, in milliseconds.
constexpr struct MeshModel {
  // Sites lie at random in a rectangle. The routes between two sites are longer than a straight line by a
  // detour.
  UniformRange eastings{0, 160};
  UniformRange northings{0, 60};
  UniformRange detours{1.05, 1.45};
  UniformRange access{0.3, 3};
  // Each probe is off by a share of its latency, and waits in queues for this long on average.
  double relative_jitter = 0.004;
  double mean_queueing = 0.2;
  int pings = 60;  // behind each value of loss
  double usual_loss = 3e-4;
  // What a fault adds.
  UniformRange added_latency{10, 60};
  UniformRange added_loss{0.05, 0.3};
} mesh_model;

std::string site_name(std::size_t site) {
  return fmt::format("site{:02}", site + 1);
}

}  // namespace

MeshGenerator::MeshGenerator(const GeneratorOptions& options)
    : options_(checked(options)),
      sites_(std::max<std::size_t>(std::lround(std::sqrt(options.nodes)), 2)),
      noise_random_(options.seed, Random::Purpose::noise),
      gap_random_(options.seed, Random::Purpose::gaps) {
  if (options.nodes * options.nodes > TraceLimits().pairs)
    throw Error(fmt::format("a mesh's nodes times its nodes must be {} at most", TraceLimits().pairs));
  if (std::isnan(options.probed) || options.probed <= 0 || options.probed > 1)
    throw Error("probed must be above 0, and 1 at most");
  std::vector<std::string> names;
  names.reserve(options.nodes);
  for (std::size_t host = 0; host < options.nodes; ++host)
    names.push_back(fmt::format("{}-{:02}", site_name(host % sites_), host / sites_ + 1));
  for (std::size_t host = 0; host < options.nodes; ++host) host_sites_.push_back(host % sites_);
  names_ = std::make_shared<const std::vector<std::string>>(std::move(names));
  lay_out_paths();
  plan_faults();
}

void MeshGenerator::lay_out_paths() {
  Random random(options_.seed, Random::Purpose::network);
  std::vector<std::array<double, 2>> places(sites_);
  for (auto& place : places)
    place = {random.uniform(mesh_model.eastings), random.uniform(mesh_model.northings)};
  std::vector<double> routes(sites_ * sites_);
  for (std::size_t one = 0; one < sites_; ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      routes[one * sites_ + other] = routes[other * sites_ + one] =
          random.uniform(mesh_model.detours) *
          std::hypot(places[one][0] - places[other][0], places[one][1] - places[other][1]);
    }
  }
  std::vector<double> access(options_.nodes);
  for (double& own : access) own = random.uniform(mesh_model.access);
  for (std::uint32_t origin = 0; origin < options_.nodes; ++origin) {
    for (std::uint32_t destination = 0; destination < options_.nodes; ++destination) {
      if (origin == destination) continue;
      const Pair pair{NodeId{origin}, NodeId{destination}};
      // Each host probes the next, so that none is left out.
      const bool is_probed = random.chance(options_.probed) || destination == (origin + 1) % options_.nodes;
      paths_.push_back({pair,
                        routes[site_of(pair.origin) * sites_ + site_of(pair.destination)] + access[origin] +
                            access[destination],
                        is_probed});
    }
  }
}

void MeshGenerator::plan_faults() {
  Random random(options_.seed, Random::Purpose::incidents);
  constexpr std::array kinds{IncidentKind::host, IncidentKind::between_groups, IncidentKind::path};
  plan_ = spread_over_time(options_, random, [&](std::size_t slot) {
    const auto host = static_cast<std::uint32_t>(random.engine()() % options_.nodes);
    const IncidentKind kind = kinds.at(slot % kinds.size());
    const NodeId next{static_cast<std::uint32_t>((host + 1) % options_.nodes)};
    const NodeId in_next_site{static_cast<std::uint32_t>((host + 1) % sites_)};
    const NodeId other = kind == IncidentKind::path ? next : in_next_site;
    return PlannedIncident{
        .kind = kind,
        .scope = {NodeId{host}, kind == IncidentKind::host ? any_node : other},
        .factor = random.uniform(options_.measure == Measure::loss ? mesh_model.added_loss
                                                                   : mesh_model.added_latency)};
  });
  for (const PlannedIncident& fault : plan_) {
    const auto name = [&](NodeId end) {
      return fault.kind == IncidentKind::between_groups ? site_name(site_of(end)) + "-*"
                                                        : std::string(name_of(names_, end));
    };
    labels_.push_back({.kind = fault.kind,
                       .start = options_.start + fault.first_bin * options_.bin,
                       .end = options_.start + (fault.first_bin + fault.bins) * options_.bin,
                       .origin = name(fault.scope.origin),
                       .destination = name(fault.scope.destination),
                       .added = fault.factor});
  }
}

double MeshGenerator::added_by_faults(Pair pair) const {
  if (next_fault_ == plan_.size() || bin_ < plan_[next_fault_].first_bin) return 0;
  const PlannedIncident& fault = plan_[next_fault_];
  const auto hits = [&](Pair way) {
    if (fault.kind != IncidentKind::between_groups) return fault.covers(way);
    return site_of(way.origin) == site_of(fault.scope.origin) &&
           site_of(way.destination) == site_of(fault.scope.destination);
  };
  return hits(pair) || hits(reverse_of(pair)) ? fault.factor : 0;
}

std::optional<ClosedBin> MeshGenerator::next() {
  if (bin_ == options_.duration / options_.bin) return std::nullopt;
  if (next_fault_ < plan_.size() && bin_ == plan_[next_fault_].first_bin + plan_[next_fault_].bins)
    ++next_fault_;
  Matrix matrix{options_.measure};
  for (const Path& path : paths_) {
    Cell cell{path.pair};
    if (options_.measure == Measure::loss) {
      const double chance = options_.noise * mesh_model.usual_loss + added_by_faults(path.pair);
      cell.value = std::binomial_distribution(mesh_model.pings, chance)(noise_random_.engine()) /
                   static_cast<double>(mesh_model.pings);
      cell.quantum = 1.F / mesh_model.pings;
    } else {
      const double jitter = mesh_model.relative_jitter * path.latency * noise_random_.normal();
      const double queueing =
          mesh_model.mean_queueing * std::exponential_distribution()(noise_random_.engine());
      constexpr double per_millisecond = 1000;
      cell.value =
          std::round((path.latency + options_.noise * (jitter + queueing) + added_by_faults(path.pair)) *
                     per_millisecond) /
          per_millisecond;
    }
    if (!gap_random_.chance(options_.gaps) && path.is_probed) matrix.cells.push_back(cell);
  }
  ClosedBin bin{.index = grid().bin_of(options_.start + bin_++ * options_.bin), .nodes = names_};
  if (!matrix.cells.empty()) bin.matrices.push_back(std::move(matrix));
  return bin;
}

double MeshGenerator::progress() const {
  const std::int64_t bins = options_.duration / options_.bin;
  return static_cast<double>(bin_) / static_cast<double>(bins);
}

}  // namespace lacuna::ingest
