#include "alerts/flood_watch.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace lacuna::alerts {

namespace {

constexpr Duration rate_span = std::chrono::seconds(30);
constexpr Duration sight_life = std::chrono::seconds(60);
constexpr std::size_t max_sights = 32;  // of each bin
// A tenfold flood gets this far ahead of its time in 27 s.
constexpr double lead_seconds = 240;

double total_in(std::span<const completion::Measurement> totals, Pair pair) {
  const completion::PairKey key = completion::key_of(pair);
  const auto found = std::ranges::lower_bound(totals, key, {}, &completion::Measurement::key);
  return found != totals.end() && found->key == key ? found->value : 0;
}

}  // namespace

double FloodWatch::seconds_into(BinIndex bin, Timestamp time) const {
  return to_seconds(std::clamp(time - grid_.start_of(bin), Duration::zero(), grid_.width));
}

std::vector<PairRate> FloodWatch::glimpse(BinIndex bin, std::span<const Cell> cells, Timestamp now,
                                          const completion::Model& model) {
  std::erase_if(sights_, [&](const auto& seen) { return seen.second.back().time < now - sight_life; });
  std::deque<Sight>& own = sights_[bin];
  // The oldest sight kept is the last one from before the span.
  while (own.size() == max_sights || (own.size() > 1 && own[1].time <= now - rate_span)) own.pop_front();
  own.push_back({now, {}});
  for (const Cell& cell : cells)
    own.back().totals.push_back({completion::key_of(cell.pair), static_cast<float>(cell.value)});

  const double width = to_seconds(grid_.width);
  std::vector<PairRate> rates;
  for (const Cell& cell : cells) {
    const double ordinary = ordinary_rate(view_of(model, cell.pair));
    const double due = ordinary * seconds_into(bin, now);
    if (cell.value * width <= due + std::min(due, ordinary * lead_seconds / 4)) continue;
    double lead = 0;
    double recent = 0;
    double span = to_seconds(rate_span);
    for (const auto& [index, sights] : sights_) {
      const double volume = total_in(sights.back().totals, cell.pair) * width;
      lead += std::max(volume - ordinary * seconds_into(index, sights.back().time), 0.0);
      if (grid_.start_of(index) >= now - rate_span) {
        recent += volume;
      } else if (sights.size() > 1) {
        recent += volume - total_in(sights.front().totals, cell.pair) * width;
        if (index == bin) span = std::max(span, to_seconds(now - sights.front().time));
      }
    }
    if (lead < std::max(ordinary * lead_seconds, recent / 2)) continue;
    // A bin first seen late may already be a flood as a whole.
    const double rate = std::max(recent / span, cell.value);
    rates.push_back({cell.pair, static_cast<float>(rate),
                     static_cast<float>(cell.quantum * std::max(width / span, 1.0))});
  }
  return rates;
}

}  // namespace lacuna::alerts
