#include "completion/shared_term.hpp"

#include <algorithm>
#include <cmath>

#include "completion/cholesky.hpp"

namespace lacuna::completion {

namespace {

// The fitted time factor is smoothed, so its steps understate the real ones by about this much.
constexpr float step_allowance = 2.F;
// The same day of last week counts as this many other days.
constexpr float last_week_weight = 3.F;
// And "no change" as this many.
constexpr float still_weight = 0.5F;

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
  step_variance_.assign(rank, 1e-12F);
  const float share = step_allowance / static_cast<float>(fit.end() - fit.first);
  for (std::size_t r = 0; r < rank; ++r) {
    for (std::size_t index = rank + r; index < time.size(); index += rank) {
      const float step = time[index] - time[index - rank];
      step_variance_[r] += share * step * step;
    }
  }
}

void SharedTerm::advance(const Fit& fit, const Pace& pace, BinIndex from, BinIndex to) {
  if (!pace.has_days) return;
  const std::size_t rank = row_.size();
  std::vector<float> change(rank);
  float total_weight = still_weight;
  for (int days = 1; to - std::llround(days * pace.day) > fit.first; ++days) {
    const std::int64_t lag = std::llround(days * pace.day);
    if (from - lag < fit.first || to - lag >= fit.end()) continue;
    const float weight = days % 7 == 0 ? last_week_weight : 1;
    const float* before = &fit.factors.time[static_cast<std::size_t>(from - lag - fit.first) * rank];
    const float* after = &fit.factors.time[static_cast<std::size_t>(to - lag - fit.first) * rank];
    for (std::size_t r = 0; r < rank; ++r) change[r] += weight * (after[r] - before[r]);
    total_weight += weight;
  }
  for (std::size_t r = 0; r < rank; ++r) row_[r] += change[r] / total_weight;
}

void SharedTerm::correct(std::span<const Lanes> errors, std::span<const Lanes> weights) {
  const std::size_t rank = row_.size();
  std::vector<Lanes> gram(rank * rank);
  std::vector<Lanes> pull(rank);
  for (std::size_t block = 0; block < block_count(); ++block) {
    const Lanes* loading = &loadings_[block * rank];
    for (std::size_t r = 0; r < rank; ++r) {
      const Lanes weighted = weights[block] * loading[r];
      pull[r] += weighted * errors[block];
      for (std::size_t s = 0; s <= r; ++s) gram[r * rank + s] += weighted * loading[s];
    }
  }
  std::vector<double> matrix(gram.size());
  std::vector<double> step(rank);
  std::ranges::transform(gram, matrix.begin(), lanes::sum);
  std::ranges::transform(pull, step.begin(), lanes::sum);
  for (std::size_t r = 0; r < rank; ++r) matrix[r * rank + r] += 1 / step_variance_[r];
  solve_positive_definite(matrix, step);
  for (std::size_t r = 0; r < rank; ++r) row_[r] += step[r];
}

Lanes SharedTerm::at(std::size_t block) const {
  Lanes term{};
  if (block >= block_count()) return term;
  for (std::size_t r = 0; r < row_.size(); ++r) term += loadings_[block * row_.size() + r] * row_[r];
  return term;
}

void SharedTerm::forget(std::uint32_t slot) {
  const std::size_t block = slot / lane_count;
  if (block >= block_count()) return;
  for (std::size_t r = 0; r < row_.size(); ++r) loadings_[block * row_.size() + r][slot % lane_count] = 0;
}

}  // namespace lacuna::completion
