#include "pipeline/engine/engine.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "pipeline/engine/state.hpp"

namespace lacuna::pipeline {

namespace {

// The traffic that a maintenance window covers.
class Coverage {
 public:
  Coverage(const alerts::Maintenance& window, const completion::NodeSlots& nodes)
      : is_all_(window.nodes.empty()), nodes_(nodes.size()) {
    for (const std::string& name : window.nodes) {
      if (const std::optional<NodeId> node = nodes.find(name)) nodes_[index_of(*node)] = true;
    }
  }

  bool operator()(Pair scope) const { return is_all_ || has(scope.origin) || has(scope.destination); }

 private:
  bool has(NodeId node) const { return node != any_node && nodes_[index_of(node)]; }

  bool is_all_;
  std::vector<bool> nodes_;
};

void forget_recent(Track& track, std::uint32_t slot) {
  track.model.forget_recent(slot);
  track.detector.forget_recent(slot);
}

// A pair whose scale was wrong until now starts afresh from its present rate.
void follow_rescaling(Track& track, std::span<const Cell> muted) {
  std::vector<Pair> pairs;
  for (const Cell& cell : muted) {
    if (!cell.rescaled) continue;
    const std::uint32_t slot = track.model.pairs().find(cell.pair);
    if (slot == completion::PairSlots::no_slot) continue;
    track.model.rebase(slot, static_cast<float>(cell.value));
    track.detector.forget_recent(slot);
    pairs.push_back(cell.pair);
  }
  if (pairs.empty()) return;
  std::ranges::sort(pairs);
  const completion::Window& window = track.model.window();
  track.model.erase(window.first(), window.end(),
                    [&](Pair pair) { return std::ranges::binary_search(pairs, pair); });
}

}  // namespace

Intake Engine::State::admit(const ClosedBin& bin, Measure measure) {
  const auto matrix = std::ranges::find(bin.matrices, measure, &Matrix::measure);
  if (matrix == bin.matrices.end()) return {};
  Intake intake{.cells = nodes.admit(bin, *matrix)};
  // A pair past the limit would take room in the window, and look like a new flood at every glimpse.
  if (const completion::PairSlots& pairs = tracks.at(measure).model.pairs(); pairs.is_full()) {
    std::erase_if(intake.cells,
                  [&](const Cell& cell) { return pairs.find(cell.pair) == completion::PairSlots::no_slot; });
  }
  const auto mute_if = [&](const auto& chosen) {
    std::erase_if(intake.cells, [&](const Cell& cell) {
      if (chosen(cell)) intake.muted.push_back(cell);
      return chosen(cell);
    });
  };
  mute_if([](const Cell& cell) { return cell.rescaled; });
  for (const alerts::Maintenance& window : maintenance) {
    if (!window.overlaps(options.grid.start_of(bin.index), options.grid.end_of(bin.index))) continue;
    const Coverage covered(window, nodes);
    mute_if([&](const Cell& cell) { return covered(cell.pair); });
  }
  return intake;
}

alerts::Bar Engine::State::bar(Measure measure) const {
  return {.threshold = static_cast<float>(alerts::default_threshold / options.alerts.sensitivity),
          .min_rate = measure == Measure::packets ? options.alerts.min_packet_rate : options.alerts.min_rate};
}

alerts::Occasion Engine::State::occasion(const ClosedBin& bin, Measure measure, const Track& track) {
  return {
      .bin = bin.index,
      .measure = measure,
      .names = nodes.names(),
      .source = &bin,
      .threshold = bar(measure).threshold,
      .typical_rate = track.detector.scene(track.model).scorer.typical_rate(),
      .is_open = bin.index > last_bin,
      .blame = investigator.blame_in(track.detector.scene(track.model), nodes.names(), bin.index > last_bin)};
}

MeasureReport Engine::State::analyse(const ClosedBin& bin, Measure measure, Track& track) {
  const Intake intake = admit(bin, measure);
  const auto matrix = std::ranges::find(bin.matrices, measure, &Matrix::measure);
  if (matrix != bin.matrices.end()) {
    track.model.count_ignored(matrix->cells.size() - intake.cells.size() - intake.muted.size());
  }
  follow_rescaling(track, intake.muted);
  track.model.compare(bin.index, intake.cells);
  track.detector.score(track.model, nodes);
  const alerts::Occasion now = occasion(bin, measure, track);
  for (alerts::Finding& finding : track.detector.findings(track.model, bar(measure), joiner)) {
    tracker.raise(std::move(finding), now);
  }
  tracker.follow(track.detector.scene(track.model), now);
  track.model.learn(intake.cells);
  for (const auto& failure : {joiner.take_gpu_failure(), investigator.take_gpu_failure()}) {
    if (!failure) continue;
    spdlog::warn("root-cause analysis goes on with the CPU: {}", *failure);
    ++track.root_cause_gpu_failures;
  }
  completion::Status status = track.model.status();
  status.device_failures += track.root_cause_gpu_failures;
  return {measure, readings_of(track, intake.muted, tracker, measure, nodes.size()), status};
}

void Engine::State::revise(const ClosedBin& bin) {
  if (!last_bin || bin.index > *last_bin || *last_bin - bin.index >= pace.window) return;
  for (auto& [measure, track] : tracks) track.model.revise(bin.index, admit(bin, measure).cells);
}

void Engine::State::silence(const alerts::Maintenance& window) {
  const Coverage covered(window, nodes);
  const Timestamp now = options.grid.end_of(last_bin.value_or(BinIndex{}));
  tracker.close_if(options.grid.bin_of(window.from), [&](const alerts::Case& open) {
    // One from before a window that is over was wrong anyway.
    const bool is_in_time = window.until >= now || open.incident.fired + options.grid.width > window.from;
    if (!covered(open.scope) || !is_in_time || open.incident.start >= window.until) return false;
    Track& track = tracks.at(open.incident.measure);
    for (const alerts::Member& member : open.members) {
      const std::uint32_t slot = track.model.pairs().find(member.pair);
      if (slot != completion::PairSlots::no_slot) forget_recent(track, slot);
    }
    return true;
  });
}

Engine::Engine(const EngineOptions& options) : state_(std::make_unique<State>(options)) {}
Engine::~Engine() = default;

BinReport Engine::add(const ClosedBin& bin) {
  State& state = *state_;
  if (bin.index <= state.last_bin) throw std::invalid_argument("bins must be added in ascending order");
  const BinGrid grid = state.options.grid;
  for (const alerts::Maintenance& window : state.maintenance) {
    if (window.overlaps(grid.start_of(bin.index), grid.end_of(bin.index))) state.silence(window);
  }
  state.last_bin = bin.index;
  for (const Matrix& matrix : bin.matrices) state.tracks.try_emplace(matrix.measure, state.options);
  BinReport report{.bin = bin.index, .threshold = state.bar(Measure::value).threshold};
  for (auto& [measure, track] : state.tracks) report.measures.push_back(state.analyse(bin, measure, track));
  state.nodes.retire_before(bin.index - state.pace.window);
  report.nodes = state.nodes.names();
  report.events = take_events();
  return report;
}

std::vector<IncidentEvent> Engine::scan_open_bin(const ClosedBin& so_far, Timestamp now) {
  State& state = *state_;
  if (so_far.index <= state.last_bin) return {};
  for (auto& [measure, track] : state.tracks) {
    const Intake intake = state.admit(so_far, measure);
    for (alerts::Finding& finding : track.detector.glimpse(so_far.index, intake.cells, now, track.model,
                                                           state.nodes, state.bar(measure))) {
      state.tracker.raise(std::move(finding), state.occasion(so_far, measure, track));
    }
  }
  std::vector<IncidentEvent> news = take_events();
  std::erase_if(news,
                [](const IncidentEvent& event) { return event.change == IncidentEvent::Change::continued; });
  return news;
}

void Engine::revise(const ClosedBin& bin) {
  state_->revise(bin);
}

void Engine::reconfigure(const alerts::Options& options) {
  state_->options.alerts = options;
  state_->investigator.set_links(options.links);
}

void Engine::set_maintenance(std::vector<alerts::Maintenance> windows) {
  State& state = *state_;
  const BinGrid grid = state.options.grid;
  for (const alerts::Maintenance& window : windows) {
    const bool is_known = std::ranges::find(state.maintenance, window) != state.maintenance.end();
    if (is_known || !state.last_bin || window.from >= grid.end_of(*state.last_bin)) continue;
    state.silence(window);
    const Coverage covered(window, state.nodes);
    const BinIndex end = grid.bin_of(window.until - Duration(1)) + 1;
    for (auto& [measure, track] : state.tracks) {
      track.model.erase(grid.bin_of(window.from), end, covered);
      if (end <= state.last_bin) continue;
      alerts::for_each_pair(track.model, alerts::whole_network, [&](const alerts::PairView& view) {
        if (covered(view.pair)) forget_recent(track, view.slot);
      });
    }
  }
  state.maintenance = std::move(windows);
}

bool Engine::accept(std::uint64_t incident_id) {
  State& state = *state_;
  bool found = false;
  state.tracker.close_if(state.last_bin.value_or(BinIndex{}) + 1, [&](const alerts::Case& open) {
    if (open.incident.id != incident_id) return false;
    for (auto& [measure, track] : state.tracks) {
      for (const alerts::Member& member : open.members) {
        const std::uint32_t slot = track.model.pairs().find(member.pair);
        if (slot == completion::PairSlots::no_slot) continue;
        // No closed bin has shown a flood that was only glimpsed.
        const bool is_ahead = open.fired > state.last_bin && measure == open.incident.measure;
        track.model.rebase(slot, is_ahead ? std::optional(member.observed) : std::nullopt);
        track.detector.forget_recent(slot);
      }
    }
    found = true;
    return true;
  });
  return found;
}

std::vector<IncidentEvent> Engine::take_events() {
  return state_->tracker.take_events();
}

void Engine::number_incidents_from(std::uint64_t id) {
  state_->tracker.number_from(id);
}

void Engine::wait_for_refit() {
  for (auto& [measure, track] : state_->tracks) track.model.wait_for_refit();
}

}  // namespace lacuna::pipeline
