#include "alerts/floods/open_bins.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace lacuna::alerts {

namespace {

constexpr struct OpenBinTuning {
  // A pair's recent rate is taken over this span, from samples of its totals that are kept this long.
  Duration rate_span = std::chrono::seconds(30);
  Duration sample_life = std::chrono::seconds(60);
  std::size_t max_samples = 32;  // of each bin
  // A tenfold flood gets this far ahead of its time in 27 s.
  double lead_seconds = 240;
  // A pair is looked at more closely once one bin is this far ahead, or holds twice what is due.
  double first_lead_seconds = 60;
} open_bin_tuning;

double total_in(std::span<const PairRate> totals, Pair pair) {
  const auto found = std::ranges::lower_bound(totals, pair, {}, &PairRate::pair);
  return found != totals.end() && found->pair == pair ? found->rate : 0;
}

}  // namespace

double OpenBinRates::seconds_into(BinIndex bin, Timestamp time) const {
  return to_seconds(std::clamp(time - grid_.start_of(bin), Duration::zero(), grid_.width));
}

std::vector<PairRate> OpenBinRates::update(BinIndex bin, std::span<const Cell> cells, Timestamp now,
                                           const ForecastFrame& frame) {
  std::erase_if(samples_, [&](const auto& seen) {
    return seen.second.back().time < now - open_bin_tuning.sample_life;
  });
  std::deque<Sample>& own = samples_[bin];
  // The oldest sample kept is the last one from before the span.
  while (own.size() == open_bin_tuning.max_samples ||
         (own.size() > 1 && own[1].time <= now - open_bin_tuning.rate_span))
    own.pop_front();
  own.push_back({now, {}});
  for (const Cell& cell : cells) own.back().totals.push_back({cell.pair, static_cast<float>(cell.value)});

  const double width = to_seconds(grid_.width);
  std::vector<PairRate> rates;
  for (const Cell& cell : cells) {
    const double ordinary = ordinary_rate(frame.at(cell.pair));
    const double due = ordinary * seconds_into(bin, now);
    if (cell.value * width <= due + std::min(due, ordinary * open_bin_tuning.first_lead_seconds)) continue;
    double lead = 0;
    double recent = 0;
    double span = to_seconds(open_bin_tuning.rate_span);
    for (const auto& [index, samples] : samples_) {
      const double volume = total_in(samples.back().totals, cell.pair) * width;
      lead += std::max(volume - ordinary * seconds_into(index, samples.back().time), 0.0);
      if (grid_.start_of(index) >= now - open_bin_tuning.rate_span) {
        recent += volume;
      } else if (samples.size() > 1) {
        recent += volume - total_in(samples.front().totals, cell.pair) * width;
        if (index == bin) span = std::max(span, to_seconds(now - samples.front().time));
      }
    }
    if (lead < std::max(ordinary * open_bin_tuning.lead_seconds, recent / 2)) continue;
    // A bin first seen late may already be a flood as a whole.
    const double rate = std::max(recent / span, cell.value);
    rates.push_back({cell.pair, static_cast<float>(rate),
                     static_cast<float>(cell.quantum * std::max(width / span, 1.0))});
  }
  return rates;
}

}  // namespace lacuna::alerts
