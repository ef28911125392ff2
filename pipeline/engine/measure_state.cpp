#include "pipeline/engine/measure_state.hpp"

#include "completion/levels/unmeasured_pairs.hpp"

namespace lacuna::pipeline {

namespace {

// A mesh's estimator is made again after this long, or once it has this many times the pairs.
constexpr float mesh_refit_hours = 1;
constexpr double mesh_refit_growth = 1.05;
// No daily cycle changes traffic by more than this many times.
constexpr float widest_cycle = 10;

completion::Options options_for_totals(const completion::Options& options) {
  return {.window = options.window,
          .timezone = options.timezone,
          .rank = 0,
          .threads = 1,
          .refines_estimates = false};
}

}  // namespace

MeasureState::MeasureState(Measure measure, const EngineOptions& options)
    : model(measure, options.grid, options.model),
      detector(options.grid, options.model.scales(options.grid)),
      mesh_detector(options.grid, options.model.scales(options.grid)),
      totals(measure, options.grid, options_for_totals(options.model)),
      total_detector(options.model.scales(options.grid)),
      silence_detector(options.model.scales(options.grid)),
      scales_(options.model.scales(options.grid)) {}

// Until it has seen a whole day, the model cannot tell what another time of day is like. So when data returns
// after a gap in everything, it goes on from what it then finds.
void MeasureState::begin_afresh_after_gap(BinIndex bin, std::span<const Cell> cells) {
  const completion::Window& window = model.window();
  if (cells.empty() || frame().measured_bins == 0 ||
      static_cast<double>(frame().measured_bins) >= scales_.day)
    return;
  for (BinIndex past = std::max(bin - scales_.hours(1), window.first()); past < window.end(); ++past) {
    if (window.at(past)) return;
  }
  for (const Cell& cell : cells) {
    const double expected = at(cell.pair).expected;
    if (!cell.lower_bound && cell.value < widest_cycle * expected && widest_cycle * cell.value > expected)
      rebase(cell.pair, static_cast<float>(cell.value));
  }
}

void MeasureState::score(BinIndex bin, const AdmittedCells& admitted, std::span<const BinIndex> first_seen,
                         const alerts::Policies& policies) {
  if (!is_mesh()) begin_afresh_after_gap(bin, admitted.cells);
  model.compare(bin, admitted.cells);
  if (is_mesh()) {
    mesh_detector.score(frame(), first_seen);
    return;
  }
  detector.score(frame(), first_seen, model.workers(), policies);
  totals.compare(bin, admitted.totals);
  total_detector.score(totals.frame(), policies);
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
    unmeasured_until_ = frame().bin + scales_.hours(mesh_refit_hours);
    unmeasured_until_pairs_ =
        static_cast<std::size_t>(mesh_refit_growth * static_cast<double>(frame().pairs.size()));
  }
  return unmeasured_;
}

}  // namespace lacuna::pipeline
