// Forecast frames made by hand, so that detection is tested without a model.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/forecast.hpp"
#include "core/time_scales.hpp"

namespace lacuna::test {

constexpr Pair between(std::uint32_t origin, std::uint32_t destination) {
  return {NodeId{origin}, NodeId{destination}};
}

// What a pair carries, over what is forecast for it. A negative number leaves it unmeasured.
using Ratio = std::function<float(Pair)>;

inline Ratio times(float ratio, Pair scope) {
  return [=](Pair pair) { return covers(scope, pair) ? ratio : 1; };
}

// Six nodes, a to f, whose every pair is always forecast at the same rate, in bins of five minutes.
class Frames {
 public:
  static constexpr std::uint32_t node_count = 6;
  static constexpr float rate = 1000;
  static constexpr BinGrid grid{std::chrono::minutes(5)};

  explicit Frames(Measure measure = {})
      : frame{.measure = measure, .measured_bins = 1000, .warming_up = false} {
    for (std::uint32_t slot = 0; slot < node_count * node_count; ++slot) {
      frame.pairs.push_back({between(slot / node_count, slot % node_count), slot});
    }
    frame.resize(blocks_for(frame.pairs.size()));
  }

  const ForecastFrame& next(const Ratio& ratio = times(1, whole_network)) {
    ++frame.bin;
    auto& columns = frame.columns;
    for (const auto [pair, slot] : frame.pairs) {
      const float offset = columns.offset[slot] = frame.measure->offset_share * rate;
      columns.expected[slot] = columns.usual[slot] = columns.peak[slot] = rate;
      columns.level[slot] = columns.long_level[slot] = std::log(rate + offset);
      columns.history[slot] = static_cast<float>(frame.measured_bins);
      columns.seen[slot] = ratio(pair) >= 0 ? 1 : 0;
      columns.value[slot] = columns.seen[slot] * ratio(pair) * rate;
      columns.residual[slot] = std::log(columns.value[slot] + offset);
    }
    return frame;
  }

  TimeScales scales{grid, std::chrono::days(7)};
  NodeNames names = std::make_shared<const std::vector<std::string>>(
      std::vector<std::string>{"a", "b", "c", "d", "e", "f"});
  std::vector<BinIndex> first_seen = std::vector<BinIndex>(node_count, BinIndex{-10'000});
  ForecastFrame frame;
};

}  // namespace lacuna::test
