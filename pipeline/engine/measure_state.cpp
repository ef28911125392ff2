#include "pipeline/engine/measure_state.hpp"

#include "completion/levels/unmeasured_pairs.hpp"

namespace lacuna::pipeline {

namespace {

// A mesh's estimator is made again after this long, or once it has this many times the pairs.
constexpr float mesh_refit_hours = 1;
constexpr double mesh_refit_growth = 1.05;

completion::Options options_for_totals(const completion::Options& options) {
  return {.window = options.window, .rank = 0, .threads = 1, .refines_estimates = false};
}

}  // namespace

MeasureState::MeasureState(Measure measure, const EngineOptions& options)
    : model(measure, options.grid, options.model),
      detector(options.grid, {options.grid, options.model.window}),
      mesh_detector(options.grid, {options.grid, options.model.window}),
      totals(measure, options.grid, options_for_totals(options.model)),
      total_detector({options.grid, options.model.window}) {}

void MeasureState::score(BinIndex bin, const AdmittedCells& admitted, std::span<const BinIndex> first_seen) {
  model.compare(bin, admitted.cells);
  if (is_mesh()) {
    mesh_detector.score(frame(), first_seen);
    return;
  }
  detector.score(frame(), first_seen, model.workers());
  totals.compare(bin, admitted.totals);
  total_detector.score(totals.frame());
}

void MeasureState::learn(const AdmittedCells& admitted) {
  model.learn(admitted.cells, admitted.totals);
  if (!is_mesh()) totals.learn(admitted.totals);
}

completion::Status MeasureState::status() const {
  completion::Status own = model.status();
  own.device_failures += root_cause_gpu_failures;
  if (own.pairs == 0 && !totals.frame().pairs.empty()) own.warming_up = totals.frame().warming_up;
  return own;
}

std::span<const alerts::SeriesScore> MeasureState::pair_scores() const {
  return is_mesh() ? mesh_detector.scores() : detector.scored(frame()).scores;
}

float MeasureState::total_score(std::size_t index) const {
  return is_mesh() ? mesh_detector.total_score(index) : detector.total_score(index);
}

void MeasureState::forget_recent(Pair series) {
  const std::uint32_t slot = at(series).slot;
  if (slot == no_slot) return;
  (series.is_total() ? totals : model).forget_recent(slot);
  if (series.is_total()) {
    total_detector.forget_recent(slot);
  } else if (is_mesh()) {
    mesh_detector.forget_recent(slot);
  } else {
    detector.forget_recent(slot);
  }
}

void MeasureState::rebase(Pair series, std::optional<float> rate) {
  const std::uint32_t slot = at(series).slot;
  if (slot == no_slot) return;
  (series.is_total() ? totals : model).rebase(slot, rate);
  if (series.is_total()) {
    total_detector.forget_recent(slot);
  } else if (is_mesh()) {
    mesh_detector.rebase(slot);
  } else {
    detector.forget_recent(slot);
  }
}

std::shared_ptr<const completion::UnmeasuredPairs> MeasureState::unmeasured_pairs(
    const NodeNames& nodes, const EngineOptions& options) {
  if (!is_mesh() || !options.model.refines_estimates) return nullptr;
  if (!unmeasured_ || frame().bin >= unmeasured_until_ || frame().pairs.size() > unmeasured_until_pairs_) {
    unmeasured_ = std::make_shared<const completion::UnmeasuredPairs>(frame().measure, model.window(), nodes,
                                                                      options.model);
    unmeasured_until_ = frame().bin + TimeScales(options.grid, options.model.window).hours(mesh_refit_hours);
    unmeasured_until_pairs_ =
        static_cast<std::size_t>(mesh_refit_growth * static_cast<double>(frame().pairs.size()));
  }
  return unmeasured_;
}

}  // namespace lacuna::pipeline
