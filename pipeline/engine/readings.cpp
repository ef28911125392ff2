#include <algorithm>
#include <cmath>

#include "pipeline/engine/state.hpp"

namespace lacuna::pipeline {

namespace {

// How closely the errors of a node's pairs go together.
constexpr double error_correlation = 0.05;
constexpr float recovery_hours = 0.75F;

// One side of a sum's interval.
class Reach {
 public:
  void add(double reach) {
    total_ += reach;
    squares_ += reach * reach;
  }
  double value() const {
    return std::sqrt((1 - error_correlation) * squares_ + error_correlation * total_ * total_);
  }

 private:
  double total_ = 0;
  double squares_ = 0;
};

struct Total {
  void add(const Reading& pair) {
    is_used = true;
    observed += pair.observed;
    expected += pair.expected;
    estimated += pair.estimated_share * pair.observed;
    is_measured = is_measured || pair.estimated_share == 0;
    below.add(pair.expected - pair.low);
    above.add(pair.high - pair.expected);
  }

  Reading reading(Pair scope, float score) const {
    const double unmeasured = is_measured ? 0 : 1;
    return {.pair = scope,
            .observed = static_cast<float>(observed),
            .expected = static_cast<float>(expected),
            .low = static_cast<float>(std::max(expected - below.value(), 0.0)),
            .high = static_cast<float>(expected + above.value()),
            .score = score,
            .estimated_share = static_cast<float>(observed > 0 ? estimated / observed : unmeasured)};
  }

  bool is_used = false;
  bool is_measured = false;
  double observed = 0;
  double expected = 0;
  double estimated = 0;
  Reach below;
  Reach above;
};

Reading* find(std::vector<Reading>& ascending, Pair pair) {
  const auto found = std::ranges::lower_bound(ascending, pair, {}, &Reading::pair);
  return found != ascending.end() && found->pair == pair ? &*found : nullptr;
}

// The forecast follows a lasting change within a few bins. While that change is an incident, what an operator
// needs to see beside it is what would have been carried without it.
void hold_expected(Reading& reading, float expected) {
  const float scale = reading.expected > 0 ? expected / reading.expected : 0;
  reading.low = scale > 0 ? reading.low * scale : expected;
  reading.high = scale > 0 ? std::min(reading.high * scale, 4 * expected) : expected;
  reading.expected = expected;
}

// Once the traffic is back, the forecast takes some more bins to follow it there.
void hold_while_recovering(std::vector<Reading>& readings, const alerts::Case& past,
                           const completion::Model& model) {
  if (past.calm_bins == 0 || model.window().end() - past.last_wrong > model.pace().hours(recovery_hours))
    return;
  for (const alerts::Member& member : past.members) {
    Reading* reading = find(readings, member.pair);
    if (reading == nullptr) continue;
    const float before = member.expected_under(alerts::view_of(model, member.pair).baseline);
    if (member.direction > 0 ? reading->expected > before : reading->expected < before)
      hold_expected(*reading, before);
  }
}

}  // namespace

std::vector<Reading> readings_of(const Track& track, std::span<const Cell> muted,
                                 const alerts::Tracker& tracker, Measure measure, std::size_t node_count) {
  std::vector<Total> totals(2 * node_count + 1);
  std::vector<Reading> readings;
  readings.reserve(track.model.pairs().known().size() + totals.size());
  const alerts::Scene scene = track.detector.scene(track.model);
  alerts::for_each_pair(track.model, alerts::whole_network, [&](const alerts::PairView& view) {
    readings.push_back({view.pair, view.observed, view.expected, view.low, view.high,
                        scene.verdicts[view.slot].score, view.counted ? 0.F : 1.F});
  });
  for (const Cell& cell : muted) {
    if (Reading* reading = find(readings, cell.pair)) {
      reading->observed = static_cast<float>(cell.value);
      reading->estimated_share = 0;
    }
  }
  for (const alerts::Case& past : tracker.ended()) {
    if (past.incident.measure == measure) hold_while_recovering(readings, past, track.model);
  }
  for (const alerts::Case& incident : tracker.open()) {
    if (incident.incident.measure != measure || incident.fired >= track.model.window().end()) continue;
    for (const alerts::Member& member : incident.members) {
      if (Reading* reading = find(readings, member.pair)) {
        hold_expected(*reading, member.expected_under(alerts::view_of(track.model, member.pair).baseline));
      }
    }
  }
  for (const Reading& reading : readings) {
    for (const std::size_t index : alerts::totals_of(reading.pair)) totals[index].add(reading);
  }
  for (std::size_t index = 0; index < totals.size(); ++index) {
    if (!totals[index].is_used) continue;
    readings.push_back(totals[index].reading(alerts::total_scope(index), track.detector.total_score(index)));
  }
  return readings;
}

}  // namespace lacuna::pipeline
