// A small network with a daily cycle and persistent noise, and an engine that watches it.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <numbers>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "pipeline/engine/engine.hpp"

namespace lacuna::test {

constexpr Pair between(std::uint32_t origin, std::uint32_t destination) {
  return {NodeId{origin}, NodeId{destination}};
}

using Lines = std::vector<std::string>;

inline constexpr Pair b_to_c = between(1, 2);
inline constexpr Pair into_c{any_node, NodeId{2}};
inline constexpr Pair out_of_b{NodeId{1}, any_node};
inline constexpr Pair everything{any_node, any_node};

// Changes a cell, or returns false to leave it unmeasured.
using Twist = std::function<bool(Cell&)>;

inline Twist times(double factor, Pair scope) {
  return [=](Cell& cell) {
    if ((scope.origin == any_node || scope.origin == cell.pair.origin) &&
        (scope.destination == any_node || scope.destination == cell.pair.destination)) {
      cell.value *= factor;
    }
    return true;
  };
}

inline Twist unmeasured(Pair scope) {
  return [=](const Cell& cell) { return !covers(scope, cell.pair); };
}

// Nodes are named a, b, c and so on. Time starts at a midnight.
class Scenario {
 public:
  static constexpr std::uint32_t node_count = 8;
  static constexpr Timestamp midnight = std::chrono::sys_days(std::chrono::year(2025) / 1 / 6);

  explicit Scenario(pipeline::EngineOptions settings = {.grid = {std::chrono::minutes(5)}})
      : options(std::move(settings)), next(options.grid.bin_of(midnight)) {
    options.model.threads = 1;
    engine = std::make_unique<pipeline::Engine>(options);
  }

  Timestamp now() const { return options.grid.start_of(next); }
  double hour_of_day() const { return std::fmod(to_seconds(now() - midnight) / 3600, 24); }

  // The next bin, not yet added.
  ClosedBin make(const Twist& twist = {}) {
    ClosedBin bin{.index = next, .nodes = names, .matrices = {{}}};
    const double cycle = 1 + 0.3 * std::sin(2 * std::numbers::pi * hour_of_day() / 24);
    for (std::uint32_t index = 0; index < node_count * node_count; ++index) {
      wander_[index] = 0.9 * wander_[index] + 0.03 * normal_(random);
      const double size = 1000.0 * (2 + index % 3 + index / node_count % 2);
      Cell cell{between(index / node_count, index % node_count),
                size * cycle * std::exp(wander_[index] + 0.04 * normal_(random))};
      if (!twist || twist(cell)) bin.matrices[0].cells.push_back(cell);
    }
    return bin;
  }

  void add(const ClosedBin& bin) {
    report = engine->add(bin);
    note(report.events);
    history.push_back(bin);
    next = bin.index + 1;
  }

  void run(Duration duration, const Twist& twist = {}) {
    for (const Timestamp end = now() + duration; now() < end;) add(make(twist));
  }

  void note(const std::vector<IncidentEvent>& events) {
    for (const auto& [change, incident] : events) {
      incidents.resize(std::max<std::size_t>(incidents.size(), incident.id));
      incidents[incident.id - 1] = incident;
    }
  }

  // Replaces the engine by one that has read what it saved.
  void restart() {
    const std::string checkpoint = engine->checkpoint()();
    const std::string tracking = engine->tracking_record();
    engine = std::make_unique<pipeline::Engine>(options);
    auto past = history.begin();
    engine->restore(checkpoint,
                    [&] { return past == history.end() ? std::nullopt : std::optional(*past++); });
    engine->resume(tracking);
  }

  // Each incident as "kind origin>destination".
  std::vector<std::string> told() const {
    std::vector<std::string> lines;
    lines.reserve(incidents.size());
    for (const Incident& incident : incidents) {
      lines.push_back(std::string(name_of(incident.kind)) + " " + incident.origin + ">" +
                      incident.destination);
    }
    return lines;
  }

  const completion::Status& status() const { return report.measures.at(0).model; }

  const pipeline::Reading& reading(Pair pair) const {
    const std::vector<pipeline::Reading>& readings = report.measures.at(0).readings;
    return readings.at(std::ranges::find(readings, pair, &pipeline::Reading::pair) - readings.begin());
  }

  pipeline::EngineOptions options;
  std::unique_ptr<pipeline::Engine> engine;
  NodeNames names = std::make_shared<const std::vector<std::string>>(
      std::vector<std::string>{"a", "b", "c", "d", "e", "f", "g", "h"});
  BinIndex next;
  std::vector<ClosedBin> history;
  pipeline::BinReport report;
  std::vector<Incident> incidents;  // by id
  std::mt19937 random{node_count};  // NOLINT(bugprone-random-generator-seed): a scenario is one fixed story

 private:
  std::normal_distribution<double> normal_;
  std::vector<double> wander_ = std::vector<double>(node_count * node_count);
};

}  // namespace lacuna::test
