// A believable mesh of latency or loss probes, with planted faults. docs/traces.md describes the model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ingest/generator/generator.hpp"
#include "ingest/generator/incident_plan.hpp"
#include "ingest/generator/random.hpp"

namespace lacuna::ingest {

// A pair has the same values whatever share of the pairs is probed, so a mesh that is probed in full is the
// truth for any other with the same seed.
class MeshGenerator final : public BinSource {
 public:
  // Throws Error for options out of range.
  explicit MeshGenerator(const GeneratorOptions& options);

  BinGrid grid() const override { return {options_.bin, options_.start.time_since_epoch() % options_.bin}; }
  std::optional<ClosedBin> next() override;
  double progress() const override;

  // In order of time, and no two overlap.
  std::span<const PlantedIncident> incidents() const { return labels_; }

 private:
  struct Path {
    Pair pair;
    double latency = 0;
    bool is_probed = false;
  };

  std::size_t site_of(NodeId host) const { return host_sites_[index_of(host)]; }
  void lay_out_paths();
  void plan_faults();
  double added_by_faults(Pair pair) const;

  GeneratorOptions options_;
  std::size_t sites_;
  std::vector<std::size_t> host_sites_;
  NodeNames names_;
  std::vector<Path> paths_;
  std::vector<PlannedIncident> plan_;  // a fault's factor is what it adds
  std::vector<PlantedIncident> labels_;
  Random noise_random_;
  Random gap_random_;
  std::int64_t bin_ = 0;
  std::size_t next_fault_ = 0;
};

}  // namespace lacuna::ingest
