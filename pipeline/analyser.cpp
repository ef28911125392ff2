#include "pipeline/analyser.hpp"

#include <algorithm>
#include <map>

#include "alerts/detector.hpp"
#include "alerts/tracker.hpp"
#include "completion/model.hpp"

namespace lacuna::pipeline {

namespace {

struct Track {
  Track(BinGrid grid, const completion::Options& options) : model(grid, options), detector(model.pace()) {}

  completion::Model model;
  alerts::Detector detector;
};

std::vector<Reading> readings_of(const Track& track, std::size_t node_count) {
  std::vector<Reading> readings;
  readings.reserve(track.model.pairs().known().size() + 2 * node_count + 1);
  std::vector<Reading> totals(2 * node_count + 1);
  std::vector<bool> used(totals.size());
  alerts::for_each_pair(track.model, alerts::whole_network, [&](const alerts::PairView& view) {
    readings.push_back({view.pair, view.observed, view.expected, view.low, view.high,
                        track.detector.pair_score(view.slot), view.counted ? 0.F : 1.F});
    for (const std::size_t index : alerts::totals_of(view.pair)) {
      used[index] = true;
      totals[index].observed += view.observed;
      totals[index].expected += view.expected;
      totals[index].low += view.low;
      totals[index].high += view.high;
      totals[index].estimated_share += view.counted ? 0 : view.observed;
    }
  });
  for (std::size_t index = 0; index < totals.size(); ++index) {
    if (!used[index]) continue;
    Reading& total = totals[index];
    total.pair = alerts::total_scope(index);
    total.score = track.detector.total_score(index);
    if (total.observed > 0) total.estimated_share /= total.observed;
    readings.push_back(total);
  }
  return readings;
}

}  // namespace

struct Analyser::State {
  AnalyserOptions options;
  completion::Pace pace{options.grid, options.model.window};
  completion::NodeSlots nodes;
  std::map<Measure, Track> tracks;
  alerts::Tracker tracker{options.grid, pace};
};

Analyser::Analyser(const AnalyserOptions& options) : state_(new State{.options = options}) {}
Analyser::~Analyser() = default;

BinReport Analyser::add(const ClosedBin& bin) {
  State& state = *state_;
  for (const Matrix& matrix : bin.matrices) {
    state.tracks.try_emplace(matrix.measure, state.options.grid, state.options.model);
  }
  BinReport report{.bin = bin.index};
  for (auto& [measure, track] : state.tracks) {
    std::vector<Cell> cells;
    const auto matrix = std::ranges::find(bin.matrices, measure, &Matrix::measure);
    if (matrix != bin.matrices.end()) {
      cells = state.nodes.admit(bin, *matrix);
      track.model.count_ignored(matrix->cells.size() - cells.size());
    }
    track.model.compare(bin.index, cells);
    track.detector.score(track.model, state.nodes);
    const alerts::Scorer& scorer = track.detector.scorer();
    const alerts::Options& options = state.options.alerts;
    report.threshold = scorer.threshold() / options.sensitivity;
    const alerts::Occasion occasion{bin.index,
                                    measure,
                                    state.nodes.names(),
                                    &bin,
                                    static_cast<float>(report.threshold),
                                    scorer.typical_rate()};
    const double min_rate = measure == Measure::packets ? options.min_packet_rate : options.min_rate;
    for (alerts::Finding& finding : track.detector.findings(track.model, occasion.threshold, min_rate)) {
      state.tracker.raise(std::move(finding), occasion);
    }
    state.tracker.follow({track.model, scorer}, occasion);
    track.model.learn(cells, {});
    report.measures.push_back({measure, readings_of(track, state.nodes.size()), track.model.status()});
  }
  state.nodes.retire_before(bin.index - state.pace.window);
  report.nodes = state.nodes.names();
  report.incidents = state.tracker.take_report();
  return report;
}

}  // namespace lacuna::pipeline
