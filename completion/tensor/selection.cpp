#include "completion/tensor/selection.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "completion/tensor/factoriser.hpp"

namespace lacuna::completion {

namespace {

constexpr struct SelectionTuning {
  // The trials take evenly spaced periods with about this many entries, but no fewer periods than this.
  std::size_t enough_entries = 500'000;
  std::size_t least_periods = 24;
  // One stretch in this many is held back. With fewer cells than this, there is nothing to judge by.
  float stretch_hours = 4;
  std::uint64_t stretches = 8;
  std::size_t least_held_back = 200;
  // The candidates, and the steps between them.
  std::size_t least_rank = 2;
  std::size_t most_rank = 32;
  float least_penalty = 1.F / 16;
  float most_penalty = 64;
  float penalty_step = 4;
  // A step must cut the error by the first share, but one to a lower rank, which is cheaper, may add the
  // second.
  double least_gain = 0.02;
  double most_loss = 0.002;
} selection_tuning;

// A sample of the periods, split in two. Both windows begin at 0.
struct Split {
  Window kept;
  Window held_back;
  float hour = 0;
};

Split split(const Window& periods, float hour, const Workers& workers) {
  const std::size_t count = periods.slabs().size();
  const std::size_t stride = std::max<std::size_t>(
      std::min(periods.entries() / selection_tuning.enough_entries, count / selection_tuning.least_periods),
      1);
  const auto stretch = static_cast<std::size_t>(std::ceil(selection_tuning.stretch_hours * hour));
  std::vector<Slab> kept((count + stride - 1) / stride);
  std::vector<Slab> held_back(kept.size());
  workers.for_each(kept.size(), bins_per_group(periods), [&](std::size_t index) {
    const Slab& slab = periods.slabs()[index * stride];
    if (!slab) return;
    std::array<std::vector<Measurement>, 2> sides;
    for (const Measurement& measurement : *slab) {
      const std::uint64_t cell = std::uint64_t{measurement.key} << 32U | (index * stride / stretch);
      sides.at(mixed_bits(cell) % selection_tuning.stretches == 0 ? 1 : 0).push_back(measurement);
    }
    kept[index] = std::make_shared<const std::vector<Measurement>>(std::move(sides[0]));
    held_back[index] = std::make_shared<const std::vector<Measurement>>(std::move(sides[1]));
  });
  return {
      {BinIndex{}, std::move(kept)}, {BinIndex{}, std::move(held_back)}, hour / static_cast<float>(stride)};
}

// The sum of the absolute errors, in scaled values.
double error_of(const Fit& fit, const Window& held_back, const Workers& workers) {
  const std::size_t rank = fit.factors.rank;
  std::vector<double> errors(held_back.slabs().size());
  workers.for_each(errors.size(), 1 + bins_per_group(held_back) / rank, [&](std::size_t period) {
    double error = 0;
    for_each_match(held_back.slabs()[period], fit.pairs, [&](std::size_t index, float value) {
      const PairScale& pair = fit.pairs[index];
      float miss = pair.scaled(value);
      const auto loadings = fit.loadings(pair.key);
      for (std::size_t r = 0; r < rank; ++r) miss -= loadings[r] * fit.factors.time[period * rank + r];
      error += std::abs(miss);
    });
    errors[period] = error;
  });
  return std::accumulate(errors.begin(), errors.end(), 0.0);
}

}  // namespace

FitSettings choose_fit_settings(const Window& periods, const Scaling& pairs, FitSettings start, Search search,
                                float hour, Options options, const Workers& workers) {
  if (search == Search::none) return start;
  FitSettings best = start;
  const Split sample = split(periods, hour, workers);
  if (sample.held_back.entries() < selection_tuning.least_held_back) return best;
  const bool chooses_rank = !options.rank;
  options.backend = kernels::Backend::cpu;
  Factoriser factoriser(std::move(options), sample.hour, workers);
  const auto trial = [&](FitSettings settings) {
    const std::optional<Fit> fit = factoriser.fit(sample.kept, pairs, settings).fit;
    return fit ? error_of(*fit, sample.held_back, workers) : std::numeric_limits<double>::infinity();
  };
  double least_error = trial(best);
  // Takes a step again and again while it pays, and says whether it took any.
  const auto follow = [&](float rank_step, float penalty_step) {
    const double bar = rank_step < 1 ? 1 + selection_tuning.most_loss : 1 - selection_tuning.least_gain;
    for (bool has_moved = false;; has_moved = true) {
      const FitSettings next{static_cast<std::size_t>(static_cast<float>(best.rank) * rank_step),
                             best.penalty * penalty_step};
      const bool has_rank = next.rank == best.rank || (next.rank >= selection_tuning.least_rank &&
                                                       next.rank <= selection_tuning.most_rank);
      if (!has_rank || next.penalty < selection_tuning.least_penalty ||
          next.penalty > selection_tuning.most_penalty)
        return has_moved;
      const double error = trial(next);
      if (!(error < bar * least_error)) return has_moved;
      best = next;
      least_error = std::min(least_error, error);
    }
  };
  if (!follow(1, selection_tuning.penalty_step)) follow(1, 1 / selection_tuning.penalty_step);
  if (chooses_rank && !follow(2, 1) && search == Search::any_rank) follow(0.5F, 1);
  return best;
}

}  // namespace lacuna::completion
