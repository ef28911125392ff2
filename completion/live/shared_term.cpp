#include "completion/live/shared_term.hpp"

#include <algorithm>
#include <cmath>

#include "completion/normal_equations.hpp"
#include "completion/tensor/cross_prediction.hpp"

namespace lacuna::completion {

namespace {

constexpr struct SharedTermTuning {
  // The fitted time factor is smoothed, so its steps understate the real ones by about this much.
  float step_allowance = 2.F;
  // The same day of last week counts as this many other days.
  float last_week_weight = 3.F;
  // And "no change" as this many.
  float still_weight = 0.5F;
  // Moves are added up over a gap, so their prior has the variance of this many steps.
  float lasting_steps = 30.F;
} shared_term_tuning;

}  // namespace

void SharedTerm::adopt(const Fit& fit, const PairSlots& slots) {
  const std::size_t rank = fit.factors.rank;
  loadings_.assign(blocks_for(slots.capacity()) * rank, Lanes{});
  auto fitted = fit.pairs.begin();
  for (const auto [key, slot] : slots.known()) {
    while (fitted != fit.pairs.end() && fitted->key < key) ++fitted;
    if (fitted == fit.pairs.end() || fitted->key != key) continue;
    for (std::size_t r = 0; r < rank; ++r) {
      loadings_[slot / lane_count * rank + r][slot % lane_count] = fitted->spread * fit.loading(key, r);
    }
  }
  const std::vector<float>& time = fit.factors.time;
  row_.assign(time.end() - static_cast<std::ptrdiff_t>(rank), time.end());
  step_variance_.assign(rank, lanes::least_value);
  const float share = shared_term_tuning.step_allowance / static_cast<float>(fit.end() - fit.first);
  for (std::size_t r = 0; r < rank; ++r) {
    for (std::size_t index = rank + r; index < time.size(); index += rank) {
      const float step = time[index] - time[index - rank];
      step_variance_[r] += share * step * step;
    }
  }
}

void SharedTerm::advance(const Fit& fit, const TimeScales& scales, BinIndex from, BinIndex to) {
  if (!scales.has_days) return;
  const std::size_t rank = row_.size();
  daily_step_.assign(rank, 0);
  float total_weight = shared_term_tuning.still_weight;
  for (int days = 1; to - std::llround(days * scales.day) > fit.first; ++days) {
    const std::int64_t lag = std::llround(days * scales.day);
    if (from - lag < fit.first || to - lag >= fit.end()) continue;
    const float weight = days % 7 == 0 ? shared_term_tuning.last_week_weight : 1;
    const float* before = &fit.factors.time[static_cast<std::size_t>(from - lag - fit.first) * rank];
    const float* after = &fit.factors.time[static_cast<std::size_t>(to - lag - fit.first) * rank];
    for (std::size_t r = 0; r < rank; ++r) daily_step_[r] += weight * (after[r] - before[r]);
    total_weight += weight;
  }
  for (std::size_t r = 0; r < rank; ++r) {
    daily_step_[r] /= total_weight;
    row_[r] += daily_step_[r];
  }
}

void SharedTerm::correct(std::span<const Lanes> errors, std::span<const Lanes> weights,
                         const Workers& workers) {
  const std::size_t rank = row_.size();
  const NormalEquations equations(rank, loadings_, errors.first(block_count()), weights, workers);
  std::vector<double> ridge(rank);
  for (std::size_t r = 0; r < rank; ++r) ridge[r] = 1 / step_variance_[r];
  const std::vector<double> step = equations.solve(ridge);
  for (std::size_t r = 0; r < rank; ++r) row_[r] += step[r];
}

std::vector<Lanes> SharedTerm::predict_moves(std::span<const Lanes> moves, std::span<const Lanes> weights,
                                             const Workers& workers) const {
  if (row_.empty()) return {};
  std::vector<double> ridge(row_.size());
  for (std::size_t r = 0; r < row_.size(); ++r)
    ridge[r] = 1 / (shared_term_tuning.lasting_steps * step_variance_[r]);
  return predict_from_others(loadings_, moves.first(block_count()), weights, ridge, workers);
}

Lanes SharedTerm::along(std::span<const float> row, std::size_t block) const {
  return block < block_count() ? dot(&loadings_[block * row.size()], row) : Lanes{};
}

void SharedTerm::forget(std::uint32_t slot) {
  const std::size_t block = slot / lane_count;
  if (block >= block_count()) return;
  for (std::size_t r = 0; r < row_.size(); ++r) loadings_[block * row_.size() + r][slot % lane_count] = 0;
}

}  // namespace lacuna::completion
