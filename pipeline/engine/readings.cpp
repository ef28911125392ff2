#include <algorithm>
#include <cmath>

#include "pipeline/engine/state.hpp"

namespace lacuna::pipeline {

namespace {

// How closely the errors of a node's pairs go together.
constexpr double error_correlation = 0.05;
// How long after an incident the forecast may still be on its way back.
constexpr float recovery_hours = 0.75F;
// The interval around a held forecast reaches no higher than this many times it.
constexpr float widest_held_interval = 4.F;

// One side of a sum's interval.
class IntervalSide {
 public:
  void add(double reach) {
    total_ += reach;
    squares_ += reach * reach;
  }
  void add(const IntervalSide& other) {
    total_ += other.total_;
    squares_ += other.squares_;
  }
  double value() const {
    return std::sqrt((1 - error_correlation) * squares_ + error_correlation * total_ * total_);
  }

 private:
  double total_ = 0;
  double squares_ = 0;
};

struct TotalSums {
  void add(const Reading& pair) {
    ++pairs;
    observed += pair.observed;
    expected += pair.expected;
    estimated += pair.estimated_share * pair.observed;
    is_measured = is_measured || pair.estimated_share == 0;
    below.add(pair.expected - pair.low);
    above.add(pair.high - pair.expected);
  }

  TotalSums& operator+=(const TotalSums& other) {
    pairs += other.pairs;
    observed += other.observed;
    expected += other.expected;
    estimated += other.estimated;
    is_measured = is_measured || other.is_measured;
    below.add(other.below);
    above.add(other.above);
    return *this;
  }

  Reading reading(Measure measure, Pair scope, float score) const {
    const auto total = [&](double sum) { return static_cast<float>(measure->total(sum, pairs)); };
    const double unmeasured = is_measured ? 0 : 1;
    return {.pair = scope,
            .observed = total(observed),
            .expected = total(expected),
            .low = total(std::max(expected - below.value(), 0.0)),
            .high = total(expected + above.value()),
            .score = score,
            .estimated_share = static_cast<float>(observed > 0 ? estimated / observed : unmeasured)};
  }

  std::size_t pairs = 0;
  bool is_measured = false;
  double observed = 0;
  double expected = 0;
  double estimated = 0;
  IntervalSide below;
  IntervalSide above;
};

Reading* find(std::vector<Reading>& ascending, Pair pair) {
  const auto found = std::ranges::lower_bound(ascending, pair, {}, &Reading::pair);
  return found != ascending.end() && found->pair == pair ? &*found : nullptr;
}

// The forecast follows a lasting change within a few bins. While that change is an incident, what an operator
// needs to see beside it is what would have been carried without it.
// The interval keeps its width in the model's logarithm, which has the offset in it.
void hold_expected(Reading& reading, float expected, float offset) {
  const float scale = (expected + offset) / (reading.expected + offset);
  const float high = std::min((reading.high + offset) * scale - offset, widest_held_interval * expected);
  // In a black hole the lower end is cut off at zero, so it is taken to mirror the upper one.
  const float low = reading.low > 0 ? (reading.low + offset) * scale
                                    : (expected + offset) * (expected + offset) / (high + offset);
  reading.low = std::clamp(low - offset, 0.F, expected);
  reading.high = std::max(high, expected);
  reading.expected = expected;
  reading.is_idle = false;
}

// Once the traffic is back, the forecast takes some more bins to follow it there.
bool is_recovering(const alerts::TrackedIncident& past, BinIndex bin, const TimeScales& scales) {
  return past.calm_bins > 0 && bin - past.last_wrong < scales.hours(recovery_hours);
}

// The series of one model, ascending, with room for this many more.
std::vector<Reading> series_readings(const MeasureState& own, const completion::Model& model,
                                     std::span<const alerts::SeriesScore> scores, std::span<const Cell> muted,
                                     const alerts::TrackedIncidents& incidents, const TimeScales& scales,
                                     std::size_t room) {
  const ForecastFrame& frame = model.frame();
  const auto possible = [most = static_cast<float>(frame.measure->most)](float value) {
    return std::min(value, most);
  };
  std::vector<Reading> readings;
  readings.reserve(frame.pairs.size() + room);
  readings.resize(frame.pairs.size());
  model.workers().for_each(readings.size(), pairs_per_group, [&](std::size_t index) {
    const PairForecast view = frame.at(frame.pairs[index]);
    const completion::LiveEstimate shown = model.shown(view.slot);
    // A lower bound that is not counted still holds.
    readings[index] = {view.pair,
                       view.is_counted() ? view.value : possible(std::max(shown.estimate, view.value)),
                       possible(shown.expected),
                       possible(shown.low),
                       possible(shown.high),
                       scores[view.slot].score,
                       view.is_counted() ? 0.F : 1.F,
                       frame.measure->unseen_is_idle && !view.pair.is_total() && model.is_idle(view.slot)};
  });
  for (const Cell& cell : muted) {
    if (Reading* reading = find(readings, cell.pair)) {
      reading->observed = static_cast<float>(cell.value);
      reading->estimated_share = 0;
      reading->is_idle = false;
    }
  }
  const auto hold = [&](const alerts::TrackedIncident& tracked, bool is_open) {
    if (tracked.incident.measure != frame.measure) return;
    model.workers().for_each(tracked.members.size(), lookups_per_group, [&](std::size_t index) {
      const alerts::Member& member = tracked.members[index];
      Reading* reading = find(readings, member.pair);
      if (reading == nullptr) return;
      const PairForecast view = own.at(member.pair);
      const float before = member.expected_under(view.baseline);
      if (is_open || (member.direction > 0 ? reading->expected > before : reading->expected < before))
        hold_expected(*reading, before, view.offset + completion::least_offset);
    });
  };
  for (const alerts::TrackedIncident& past : incidents.ended) {
    if (is_recovering(past, frame.bin, scales)) hold(past, false);
  }
  for (const alerts::TrackedIncident& open : incidents.open) {
    if (open.fired <= frame.bin) hold(open, true);
  }
  return readings;
}

}  // namespace

std::vector<Reading> readings_of(const MeasureState& own, std::span<const Cell> muted,
                                 const alerts::TrackedIncidents& incidents, std::size_t node_count,
                                 const TimeScales& scales) {
  std::vector<Reading> readings =
      series_readings(own, own.model, own.pair_scores(), muted, incidents, scales, total_count(node_count));
  std::vector<Reading> measured = series_readings(
      own, own.totals, own.total_detector.scored(own.totals.frame()).scores, muted, incidents, scales, 0);
  const std::vector<TotalSums> totals = own.model.workers().sums<TotalSums>(
      readings.size(), total_count(node_count), [&](std::size_t at, std::span<TotalSums> sums) {
        for (const std::size_t index : totals_of(readings[at].pair)) sums[index].add(readings[at]);
      });
  // A total that has a series of its own is shown by that, and not by the sum of its pairs.
  for (std::size_t index = 0; index < totals.size(); ++index) {
    if (Reading* reading = find(measured, total_scope(index))) {
      reading->score = std::max(reading->score, own.total_score(index));
      readings.push_back(*reading);
    } else if (totals[index].pairs > 0) {
      readings.push_back(
          totals[index].reading(own.frame().measure, total_scope(index), own.total_score(index)));
    }
  }
  return readings;
}

}  // namespace lacuna::pipeline
