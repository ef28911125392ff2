#include "completion/estimates/pair_histories.hpp"

#include <algorithm>
#include <cmath>

namespace lacuna::completion {

namespace {

constexpr struct HistoryTuning {
  // The fit's spreads hold the daily cycle, which a pair's filter allows for. So its own level is better than
  // the prior takes it to be, and only this share of the shift is made.
  float shift_share = 0.5F;
  // The 90% interval reaches at least this many of the prior's spreads, and half as far after this long.
  float reach = 2.5F;
  float widening_hours = 1;
} history_tuning;

void lean(LiveEstimate& own, const PairSummary& summary, float offset, float hours_away,
          const PairPrior& prior) {
  const float widening = std::exp(history_tuning.reach * prior.thinness(summary.history) *
                                  prior.spread(summary.pair, summary.level) * hours_away /
                                  (hours_away + history_tuning.widening_hours));
  own.low = std::min(own.low, std::max((own.expected + offset) / widening - offset, 0.F));
  own.high = std::max(own.high, (own.expected + offset) * widening - offset);
  const float factor = std::exp(history_tuning.shift_share * prior.shift(summary, hours_away));
  for (float* value : {&own.expected, &own.low, &own.high, &own.estimate}) *value *= factor;
}

}  // namespace

void PairHistories::add(const ForecastFrame& frame, const PairPrior& prior, std::span<LiveEstimate> estimates,
                        const Workers& workers) {
  pairs_.resize(estimates.size());
  for (const std::uint32_t slot : frame.freed_slots) pairs_[slot] = {};
  const auto& columns = frame.columns;
  workers.for_each(frame.pairs.size(), cells_per_group, [&](std::size_t index) {
    const auto [pair, slot] = frame.pairs[index];
    History& own = pairs_[slot];
    const auto bins = static_cast<float>(frame.bin - own.last_measured);
    if (bins > 1 && own.history > 0 && prior.thinness(own.history) > 0 && columns.usual[slot] > 0) {
      const PairSummary summary{
          .pair = pair, .level = columns.baseline[slot] + columns.long_level[slot], .history = own.history};
      lean(estimates[slot], summary, columns.offset[slot], (bins - 1) / hour_, prior);
    }
    if (columns.seen[slot] > 0)
      own = {own.history > 0 ? own.history + history_gained(bins / hour_) : 1, frame.bin};
  });
}

}  // namespace lacuna::completion
