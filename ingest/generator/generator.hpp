// Believable traffic of any size, with planted incidents. docs/traces.md describes the model.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/incident.hpp"
#include "ingest/source.hpp"

namespace lacuna::ingest {

struct GeneratorOptions {
  Measure measure;  // latency and loss make a mesh
  std::size_t nodes = 12;
  double probed = 1;  // the share of a mesh's pairs that is ever probed
  // The destinations of the average origin. With no more nodes than this, every pair has traffic.
  std::size_t partners = 50;
  Timestamp start = std::chrono::sys_days(std::chrono::year(2025) / 1 / 6);  // a Monday
  Duration duration = std::chrono::days(14);
  Duration bin = std::chrono::minutes(5);
  std::uint64_t seed = 1;
  double noise = 1;            // 1 is as large as Abilene's, 0 is none
  double gaps = 0.03;          // the share of values that is missing
  std::uint32_t sampling = 1;  // one packet in this many is counted
  double incidents_per_day = 2;
  std::optional<Duration> calm;  // before the first incident; empty: half the duration, and a week at most
};

// Returns the options, or throws Error for one that is out of range.
GeneratorOptions checked(const GeneratorOptions& options);

struct PlantedIncident {
  IncidentKind kind = IncidentKind::surge;
  Timestamp start;
  Timestamp end;       // the first bin that is normal again
  std::string origin;  // "*" means all
  std::string destination;
  double factor = 1;       // on the scope's traffic; for a ramp, in its last bin
  std::string shifted_to;  // for a shift, the destination that gains what `destination` loses

  double added = 0;  // by a fault in a mesh, in place of a factor

  bool operator==(const PlantedIncident&) const = default;
};

// Values are whole bytes a second, as Measure::value. Memory follows the pairs, whatever the duration.
// Noise, gaps, sampling and incidents each draw their own random numbers, so changing one leaves the others.
class Generator final : public BinSource {
 public:
  // Throws Error for options out of range.
  explicit Generator(const GeneratorOptions& options);
  ~Generator() override;

  BinGrid grid() const override;
  std::optional<ClosedBin> next() override;
  double progress() const override;

  // The incidents are known from the start. They are in order of time, and no two overlap.
  std::span<const PlantedIncident> incidents() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// One JSON object, with no line end.
std::string to_json(const PlantedIncident& incident);

}  // namespace lacuna::ingest
