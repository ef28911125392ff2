// What each pair's probes say of whether its latency or loss has risen.
//
// Evidence is a log-likelihood ratio, in nats, of a fault over none. The four lanes hold it for four sizes of
// fault, so that a slight one adds up and a grave one is told from the healthy pairs around it.
//
// A pair's normal is learnt here and not taken from the forecast, which follows a lasting fault.
#pragma once

#include <vector>

#include "core/forecast.hpp"
#include "core/time_scales.hpp"

namespace lacuna::alerts {

struct ProbedPair {
  float level = 0;  // the mean of its last days, in the measure's unit
  float variance = 0;
  float probes = 0;  // that taught those two
  BinIndex probed{};

  Lanes latest{};        // the evidence of its last probe
  Lanes evidence{};      // of the run of probes that gives the most, less what incidents have explained
  BinIndex since{};      // when that run began
  float run = 0;         // its probes
  float recent = 0;      // and their mean value
  float health = 0;      // the evidence against even a slight fault
  BinIndex cleared{};    // when that was last enough
  bool is_held = false;  // by an incident, so that it does not learn the fault

  // Spends its evidence.
  void explain() { latest = evidence = Lanes{}; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(level, variance, probes, probed, latest, evidence, since, run, recent, health, cleared, is_held);
  }
};

class MeshEvidence {
 public:
  explicit MeshEvidence(const TimeScales& scales) : scales_(scales) {}

  // Judges a bin's probes, and then learns them.
  void add(const ForecastFrame& frame);

  // What a pair's evidence says for a fault that hits this share of the pairs in its reach. It is bounded on
  // both sides: a fault may spare a pair, and a pair may go bad on its own.
  Lanes support(Lanes evidence, float hit_share = 0.97F) const;

  // The lane that suits a fault which adds this much.
  static std::size_t lane_for(Measure measure, double added);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pairs, stray_probes_, judged_probes_);
  }

  std::vector<ProbedPair> pairs;  // by slot

 private:
  float stray_share() const { return stray_probes_ / (judged_probes_ + 1); }

  TimeScales scales_;
  // Fading counts of the probes outside incidents: those that looked bad, and all.
  float stray_probes_ = 0;
  float judged_probes_ = 0;
};

}  // namespace lacuna::alerts
