#include "alerts/mesh/evidence.hpp"

#include <algorithm>
#include <cmath>

namespace lacuna::alerts {

namespace {

constexpr struct EvidenceTuning {
  // The sizes of fault: for latency in jitters, and for a ratio as a share of the good samples.
  Lanes added_jitters{4, 8, 16, 32};
  Lanes added_shares{0.01F, 0.04F, 0.16F, 0.64F};
  // No path is taken to be steadier than this share of its latency.
  float least_jitter_share = 0.005F;
  // Jitter follows Student's t with this many degrees of freedom, since queues give it a long tail.
  float jitter_freedom = 4;
  // No path is taken to lose less than this, and a ratio that comes without its samples has this many.
  float least_ratio = 1e-3F;
  float default_samples = 10;

  // A pair is judged once it has had this many probes. Its variance is doubled at the second number.
  float least_probes = 3;
  float doubtful_probes = 8;
  // A probe is learnt up to this many standard deviations from the level, or this many lost samples.
  float outlier_limit = 3;
  float outlier_samples = 2;
  // A run's mean remembers this many probes, and for a ratio at least this many samples.
  float recent_probes = 5;
  float recent_samples = 300;

  // In nats: a probe looks bad from the first, a pair is cleared by the second, and none gathers more than
  // the third.
  float stray_evidence = 4;
  float clearing_evidence = 3;
  float most_evidence = 60;
  // However clean the mesh, this share of probes, and of pairs, may be bad on their own.
  float least_stray_probes = 1e-4F;
  float least_stray_pairs = 1e-3F;
} evidence_tuning;

// ln(share · e^evidence + 1 − share): the evidence for a fault that shows only with this chance.
Lanes diluted(Lanes evidence, float share) {
  return lanes::log(share * lanes::exp(evidence) + (1 - share));
}

struct Judgement {
  Lanes evidence;
  float outlier_limit;  // in the measure's unit
  float recent_probes;
};

Judgement judge_latency(const ProbedPair& pair, float value, Measure measure) {
  const float jitter =
      std::max({std::sqrt(pair.variance * (1 + evidence_tuning.doubtful_probes / std::max(pair.probes, 1.F))),
                evidence_tuning.least_jitter_share * pair.level, measure->least_jitter + lanes::least_value});
  const Lanes size = evidence_tuning.added_jitters;
  const Lanes added = lanes::min(size, std::max((value - pair.level) / jitter, 0.F));
  const float freedom = evidence_tuning.jitter_freedom;
  const Lanes odds = (freedom + lanes::square(added)) / (freedom + lanes::square(size - added));
  return {(freedom + 1) / 2 * lanes::log(odds), evidence_tuning.outlier_limit * jitter,
          evidence_tuning.recent_probes};
}

// Binomial, with fewer samples where a pair's losses come in bursts.
Judgement judge_ratio(const ProbedPair& pair, float value, float quantum) {
  const float samples = quantum > 0 ? 1 / quantum : evidence_tuning.default_samples;
  const float chance = std::clamp((pair.level * pair.probes * samples + 1) / (pair.probes * samples + 2),
                                  evidence_tuning.least_ratio, 1 - evidence_tuning.least_ratio);
  const float variance = std::max(pair.variance, chance * (1 - chance) / samples);
  const Lanes size = evidence_tuning.added_shares;
  const Lanes per_sample =
      value * lanes::log(1 + size * (1 - chance) / chance) + (1 - value) * lanes::log(1 - size);
  return {chance * (1 - chance) / variance * per_sample,
          std::max(evidence_tuning.outlier_limit * std::sqrt(variance),
                   evidence_tuning.outlier_samples / samples),
          std::max(evidence_tuning.recent_probes, evidence_tuning.recent_samples / samples)};
}

// Page's cumulative sum, once for a fault and once against it.
void gather(ProbedPair& pair, BinIndex bin, float value, float recent_probes) {
  pair.health = std::max(pair.health - pair.latest[0], 0.F);
  if (pair.health >= evidence_tuning.clearing_evidence) {
    pair.health = 0;
    pair.cleared = bin;
    pair.evidence = Lanes{};
  }
  const Lanes earlier = lanes::max(pair.evidence, 0);
  if (lanes::sum(earlier) <= 0 && !pair.is_held) {
    pair.since = bin;
    pair.run = 0;
  }
  pair.evidence = lanes::min(earlier + pair.latest, evidence_tuning.most_evidence);
  pair.recent += (value - pair.recent) / std::min(++pair.run, recent_probes);
}

void learn(ProbedPair& pair, float value, float outlier_limit, float least_rate) {
  const float limit = pair.probes < evidence_tuning.least_probes ? INFINITY : outlier_limit;
  const float error = std::clamp(value - pair.level, -limit, limit);
  const float rate = std::max(1 / ++pair.probes, least_rate);
  pair.level += rate * error + lanes::least_value;
  pair.variance = (1 - rate) * (pair.variance + rate * error * error) + lanes::least_value;
}

}  // namespace

void MeshEvidence::add(const ForecastFrame& frame) {
  pairs.resize(frame.columns.value.size());
  for (const std::uint32_t slot : frame.freed_slots) pairs[slot] = {};
  const float stray_probes = std::max(stray_share(), evidence_tuning.least_stray_probes);
  stray_probes_ *= keep_for(scales_.memory);
  judged_probes_ *= keep_for(scales_.memory);
  for (std::size_t slot = 0; slot < pairs.size(); ++slot) {
    if (frame.columns.seen[slot] <= 0) continue;
    ProbedPair& pair = pairs[slot];
    const float value = frame.columns.value[slot];
    const Judgement probe = frame.measure->kind == MeasureKind::ratio
                                ? judge_ratio(pair, value, frame.columns.quantum[slot])
                                : judge_latency(pair, value, frame.measure);
    const bool is_judged = pair.probes >= evidence_tuning.least_probes;
    const Lanes evidence = lanes::clip(probe.evidence, evidence_tuning.most_evidence);
    pair.latest = is_judged ? evidence - diluted(evidence, stray_probes) : Lanes{};
    gather(pair, frame.bin, value, probe.recent_probes);
    if (!pair.is_held) {
      judged_probes_ += is_judged ? 1 : 0;
      stray_probes_ += is_judged && evidence[1] > evidence_tuning.stray_evidence ? 1 : 0;
      const float elapsed = static_cast<float>(frame.bin - pair.probed) / scales_.memory;
      learn(pair, value, probe.outlier_limit, std::min(elapsed, 1 / evidence_tuning.doubtful_probes));
    }
    pair.probed = frame.bin;
  }
}

Lanes MeshEvidence::support(Lanes evidence, float hit_share) const {
  const float stray_pairs = std::clamp(stray_share(), evidence_tuning.least_stray_pairs, hit_share / 2);
  return diluted(evidence, hit_share) - diluted(evidence, stray_pairs);
}

std::size_t MeshEvidence::lane_for(Measure measure, double added) {
  if (measure->kind != MeasureKind::ratio) return 0;
  std::size_t lane = lane_count - 1;
  while (lane > 0 && evidence_tuning.added_shares[lane] > added) --lane;
  return lane;
}

}  // namespace lacuna::alerts
