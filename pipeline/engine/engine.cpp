#include "pipeline/engine/engine.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <utility>

#include "pipeline/engine/state.hpp"

namespace lacuna::pipeline {

namespace {

const Matrix* matrix_of(const ClosedBin& bin, Measure measure) {
  const auto found = std::ranges::find(bin.matrices, measure, &Matrix::measure);
  return found == bin.matrices.end() ? nullptr : &*found;
}

// Ascending.
std::vector<Pair> rescaled_pairs(std::span<const Cell> muted) {
  std::vector<Pair> pairs;
  for (const Cell& cell : muted) {
    if (cell.rescaled) pairs.push_back(cell.pair);
  }
  std::ranges::sort(pairs);
  return pairs;
}

// A pair whose scale was wrong until now starts afresh from its present rate.
void follow_rescaling(MeasureState& own, std::span<const Cell> muted) {
  for (const Cell& cell : muted) {
    if (cell.rescaled) own.rebase(cell.pair, static_cast<float>(cell.value));
  }
  own.model.erase_before(own.model.window().end(), rescaled_pairs(muted));
}

}  // namespace

void Engine::State::begin_bin(const ClosedBin& bin) {
  if (bin.index <= last_bin) throw std::invalid_argument("bins must be added in ascending order");
  for (const MaintenanceSpan& window : maintenance) {
    if (window.overlaps(options.grid, bin.index)) silence(window);
  }
  last_bin = bin.index;
  for (const Matrix& matrix : bin.matrices) state_of(matrix.measure);
}

void Engine::State::end_bin(const ClosedBin& bin) {
  address_floods.limits.learn(bin);
  for (const NodeId node : nodes.retire_before(bin.index - scales.window)) {
    for (auto& [measure, own] : measures) {
      own.detector.forget(node);
      own.total_detector.forget(node);
    }
  }
  shed_bins();
}

AdmittedCells Engine::State::admit(const ClosedBin& bin, const MeasureState& own) {
  const Matrix* matrix = matrix_of(bin, own.frame().measure);
  if (matrix == nullptr) return {};
  AdmittedCells admitted{.cells = admit_nodes(bin, matrix->cells, own.model.workers())};
  policies.name_nodes(nodes.names());
  // A pair past the limit would take room in the window, and look like a new flood in every open bin.
  if (own.model.is_full()) {
    std::erase_if(admitted.cells, [&](const Cell& cell) {
      return !cell.pair.is_total() && own.frame().slot_of(cell.pair) == no_slot;
    });
  }
  const auto is_special = [](const Cell& cell) { return cell.rescaled || cell.pair.is_total(); };
  if (!muted_in(bin.index) && !own.model.workers().any_of(admitted.cells, is_special)) return admitted;
  mute(admitted, bin.index);
  admitted.totals = completion::take_totals(admitted.cells);
  return admitted;
}

AdmittedCells Engine::State::score(const ClosedBin& bin, MeasureState& own) {
  AdmittedCells admitted = admit(bin, own);
  shed_pairs(admitted.cells, own);
  if (const Matrix* matrix = matrix_of(bin, own.frame().measure)) {
    own.model.count_ignored(matrix->cells.size() - admitted.cells.size() - admitted.totals.size() -
                            admitted.muted.size());
  }
  follow_rescaling(own, admitted.muted);
  own.score(bin.index, admitted, nodes.first_seen(), policies);
  return admitted;
}

std::vector<Pair> Engine::State::detect(const ClosedBin& bin, MeasureState& own) {
  const alerts::BinContext now = context(bin, own);
  own.silence_detector.detect(now, tracker);
  if (own.is_mesh()) {
    own.mesh_detector.detect(own.frame(), now, tracker);
    return {};
  }
  std::vector<Pair> remapped;
  tracker.suppressed.habit += own.detector.habitual_alarms(now.threshold);
  for (alerts::Finding& finding : own.detector.findings(own.frame(), thresholds(now.measure), merger,
                                                        &tracker.suppressed.limit, now.workers)) {
    if (!is_from_node_change(finding, own)) {
      tracker.raise(std::move(finding), now);
      continue;
    }
    for (const alerts::Member& member : finding.members) remapped.push_back(member.pair);
  }
  own.total_detector.detect(own.totals.frame(), own.detector.scored(own.frame()), thresholds(now.measure),
                            now, tracker);
  std::vector<Pair> renewed = tracker.follow(own.frame(), own.pair_scores(), now);
  renewed.insert(renewed.end(), remapped.begin(), remapped.end());
  for (const auto& failure : {merger.take_gpu_failure(), ranker.take_gpu_failure()}) {
    if (!failure) continue;
    spdlog::warn("root-cause analysis goes on with the CPU: {}", *failure);
    ++own.root_cause_gpu_failures;
  }
  return renewed;
}

void Engine::State::rebase(std::span<const Pair> pairs, std::string_view family) {
  for (auto& [measure, own] : measures) {
    if (measure->family != family) continue;
    for (const Pair pair : pairs) own.rebase(pair, std::nullopt);
  }
}

alerts::AddressFloods::FindTarget Engine::State::flood_targets(const ClosedBin& bin) {
  return [this, &bin](const std::string& node) {
    const Pair scope{any_node, nodes.admit(options.nodes.present_name(node), bin.index)};
    policies.name_nodes(nodes.names());
    return alerts::AddressFloods::Target{
        scope,
        context(bin, state_of(Measure::bytes)),
        {thresholds(Measure::bytes).min_rate_of(scope), thresholds(Measure::packets).min_rate_of(scope)}};
  };
}

std::map<Measure, std::vector<Pair>> Engine::State::revise(const ClosedBin& bin) {
  std::map<Measure, std::vector<Pair>> rescaled;
  if (!last_bin || bin.index > *last_bin || *last_bin - bin.index >= scales.window) return rescaled;
  for (auto& [measure, own] : measures) {
    const AdmittedCells admitted = admit(bin, own);
    own.model.revise(bin.index, admitted.cells);
    if (!own.is_mesh()) own.totals.revise(bin.index, admitted.totals);
    rescaled[measure] = rescaled_pairs(admitted.muted);
  }
  shed_bins();
  return rescaled;
}

alerts::Thresholds Engine::State::thresholds(Measure measure) const {
  return {.threshold = static_cast<float>(alerts::default_threshold / options.alerts.sensitivity),
          .min_rate = options.alerts.min_rate_of(measure),
          .policies = &policies,
          .measure = measure};
}

alerts::BinContext Engine::State::context(const ClosedBin& bin, const MeasureState& own) {
  const alerts::ScoredBin scored = own.detector.scored(own.frame());
  const bool is_open = bin.index > last_bin;
  const std::function<bool(Pair)> muted = muted_in(bin.index);
  return {.bin = bin.index,
          .measure = scored.frame.measure,
          .names = nodes.names(),
          .source = &bin,
          .threshold = thresholds(scored.frame.measure).threshold,
          .typical_rate = scored.scorer.typical_rate(),
          .is_open = is_open,
          .find_root_cause = ranker.finder_for(scored, nodes.names(), is_open, own.model.workers()),
          .pairs = &own.frame(),
          .totals = &own.totals.frame(),
          .total_scores = own.total_detector.scored(own.totals.frame()).scores,
          .policies = &policies,
          .is_muted = [muted](Pair scope) { return muted && muted(scope); },
          .workers = own.model.workers()};
}

Engine::Engine(const EngineOptions& options) : state_(std::make_unique<State>(options)) {}
Engine::~Engine() = default;

BinReport Engine::add(const ClosedBin& bin, bool with_readings) {
  State& state = *state_;
  state.begin_bin(bin);
  BinReport report{.bin = bin.index, .threshold = state.thresholds({}).threshold};
  // Floods on addresses go first, so that they can answer for their nodes' traffic.
  state.address_floods.detect(bin, state.flood_targets(bin), state.tracker);
  std::map<std::string_view, std::vector<Pair>> renewed;  // by family
  for (auto& [measure, own] : state.measures) {
    AdmittedCells admitted = state.score(bin, own);
    std::ranges::copy(state.detect(bin, own), std::back_inserter(renewed[measure->family]));
    own.learn(admitted);
    MeasureReport& own_report = report.measures.emplace_back(
        MeasureReport{measure, {}, own.status(), own.unmeasured_pairs(state.nodes.names(), state.options)});
    if (with_readings)
      own_report.readings =
          readings_of(own, admitted.muted, state.tracker.incidents(), state.nodes.size(), state.scales);
    state.spare_cells = std::move(admitted.cells);
  }
  for (const auto& [family, pairs] : renewed) state.rebase(pairs, family);
  state.end_bin(bin);
  report.memory = state.memory;
  report.memory.peak_bytes = state.budget.peak_bytes(state.size());
  report.memory.budget_bytes = state.budget.bytes();
  report.new_names = state.options.nodes.new_names;
  report.nodes = state.nodes.names();
  report.events = take_events();
  report.suppressed = state.tracker.suppressed;
  return report;
}

void Engine::relearn(const ClosedBin& bin) {
  State& state = *state_;
  state.begin_bin(bin);
  for (auto& [measure, own] : state.measures) own.learn(state.score(bin, own));
  state.end_bin(bin);
}

std::vector<IncidentEvent> Engine::scan_open_bin(const ClosedBin& so_far, Timestamp now) {
  State& state = *state_;
  if (so_far.index <= state.last_bin) return {};
  if (state.last_bin)
    state.address_floods.scan_open_bin(so_far, now, state.flood_targets(so_far), state.tracker);
  for (auto& [measure, own] : state.measures) {
    if (own.is_mesh()) continue;
    AdmittedCells admitted = state.admit(so_far, own);
    // A pair that was shed is no new one.
    if (state.size().pairs >= state.budget.most_pairs())
      std::erase_if(admitted.cells,
                    [&own = own](const Cell& cell) { return own.frame().slot_of(cell.pair) == no_slot; });
    for (alerts::Finding& finding :
         own.detector.scan_open_bin(so_far.index, admitted.cells, now, own.frame(), state.nodes.first_seen(),
                                    state.thresholds(measure))) {
      state.tracker.raise(std::move(finding), state.context(so_far, own));
    }
  }
  std::vector<IncidentEvent> news = take_events();
  std::erase_if(news, [](const IncidentEvent& event) { return !event.is_news(); });
  return news;
}

void Engine::revise(const ClosedBin& bin) {
  state_->revise(bin);
}

std::vector<IncidentEvent> Engine::take_events() {
  return state_->tracker.take_events();
}

std::optional<BinIndex> Engine::last_bin() const {
  return state_->last_bin;
}

void Engine::wait_for_refit() {
  for (auto& [measure, own] : state_->measures) own.model.wait_for_refit();
}

}  // namespace lacuna::pipeline
