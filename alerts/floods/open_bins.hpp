// Watches bins that are still open for floods.
//
// A pair is flooded if what was counted in the last half minute is a flood's worth, and the open bins now
// hold several minutes more than their time so far allows. The second part keeps an exporter that sends five
// minutes of a steady flow at once from looking like the first.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "alerts/floods/flood.hpp"

namespace lacuna::alerts {

class OpenBinRates {
 public:
  explicit OpenBinRates(BinGrid grid) : grid_(grid) {}

  // Takes a bin's totals so far, over the whole bin's width. Returns the recent rates of the pairs that are
  // well ahead of their time.
  std::vector<PairRate> update(BinIndex bin, std::span<const Cell> cells, Timestamp now,
                               const ForecastFrame& frame);

 private:
  struct Sample {
    Timestamp time;
    std::vector<PairRate> totals;  // ascending
  };

  double seconds_into(BinIndex bin, Timestamp time) const;

  BinGrid grid_;
  std::map<BinIndex, std::deque<Sample>> samples_;  // of the last minute, oldest first
};

}  // namespace lacuna::alerts
