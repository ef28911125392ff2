#include "completion/live/shared_term.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "completion/tensor/loading_writer.hpp"

namespace lacuna::completion {

namespace {

constexpr struct SharedTermTuning {
  // The same day of last week counts as this many other days.
  float last_week_weight = 3.F;
  // A component's cycle is tried on its moves over this many periods. Until it has been, it is trusted by
  // this much, with the weight of this many days.
  std::int64_t trial_periods = 4;
  float first_trust = 0.5F;
  float first_trust_days = 0.5F;
  // What a component adds to the pairs' baselines has the variance of this many steps of the time factor.
  float lasting_steps = 8.F;
} shared_term_tuning;

using TimeRow = std::array<float, kernels::max_rank>;

// How the time factor moved between the same times on the fit's other days, on average.
TimeRow usual_move(const Fit& fit, const TimeScales& scales, BinIndex from, BinIndex to) {
  TimeRow move{};
  const auto most_days = static_cast<int>(static_cast<double>(scales.window) / scales.day) + 1;
  float total_weight = lanes::least_weight;
  for (int days = -most_days; days <= most_days; ++days) {
    const BinIndex then = scales.days_before(from, days);
    const BinIndex later = scales.days_before(to, days);
    if (days == 0 || !fit.covers(then) || !fit.covers(later)) continue;
    const float weight = days % 7 == 0 ? shared_term_tuning.last_week_weight : 1;
    fit.add_time_row(later, weight, move);
    fit.add_time_row(then, -weight, move);
    total_weight += weight;
  }
  for (float& component : std::span(move).first(fit.factors.rank)) component /= total_weight;
  return move;
}

// How far each component's moves have come true as the other days foretold them, from 0 to 1.
std::vector<float> cycle_trust(const Fit& fit, const TimeScales& scales, const Workers& workers) {
  const std::size_t rank = fit.factors.rank;
  const std::int64_t span = shared_term_tuning.trial_periods * fit.period_bins;
  const double prior_share =
      shared_term_tuning.first_trust_days * scales.day / static_cast<double>(fit.end_bin() - fit.first_bin());
  std::vector<double> products(rank);
  std::vector<double> squares(rank, lanes::least_value);
  constexpr std::size_t moves_per_group = 32;
  const auto start_of = [&](std::size_t period) {
    return fit.first_bin() + static_cast<std::int64_t>(period) * fit.period_bins;
  };
  std::vector<TimeRow> usual_moves(fit.periods() -
                                   std::min<std::size_t>(shared_term_tuning.trial_periods, fit.periods()));
  workers.for_each(usual_moves.size(), moves_per_group, [&](std::size_t period) {
    usual_moves[period] = usual_move(fit, scales, start_of(period), start_of(period) + span);
  });
  for (std::size_t period = 0; period < usual_moves.size(); ++period) {
    const BinIndex from = start_of(period);
    const TimeRow& foretold = usual_moves[period];
    TimeRow move{};
    fit.add_time_row(from + span, 1, move);
    fit.add_time_row(from, -1, move);
    for (std::size_t r = 0; r < rank; ++r) {
      const double prior = prior_share * move[r] * move[r];
      products[r] += foretold[r] * move[r] + prior * shared_term_tuning.first_trust;
      squares[r] += foretold[r] * foretold[r] + prior;
    }
  }
  std::vector<float> trust(rank);
  for (std::size_t r = 0; r < rank; ++r)
    trust[r] = static_cast<float>(std::clamp(products[r] / squares[r], 0.0, 1.0));
  return trust;
}

}  // namespace

void SharedTerm::adopt(const Fit& fit, const TimeScales& scales, const PairSlots& slots,
                       const std::function<std::optional<float>(std::uint32_t)>& level_of,
                       const Workers& workers) {
  const std::size_t rank = fit.factors.rank;
  loadings_.precisions.resize(rank);
  loadings_.by_block.resize(blocks_for(slots.capacity()) * rank);
  const std::span known = slots.known();
  std::vector<PairKey> keys(blocks_for(slots.capacity()) * lane_count, key_of(whole_network));  // by slot
  for (const auto [key, slot] : known) keys[slot] = key;
  workers.for_groups(loadings_.block_count(), blocks_per_group / 4, [&](std::size_t first, std::size_t end) {
    LoadingWriter writer(fit, loadings_);
    std::ranges::fill(std::span(loadings_.by_block).subspan(first * rank, (end - first) * rank), Lanes{});
    for (auto slot = static_cast<std::uint32_t>(first * lane_count); slot < end * lane_count; ++slot)
      writer.write(keys[slot], slot, [&] { return level_of(slot); });
  });
  cycle_trust_ = scales.has_days
                     ? cycle_trust(fit, scales, known.size() > pairs_per_group ? workers : Workers())
                     : std::vector<float>(rank);
  const std::vector<float>& time = fit.factors.time;
  for (std::size_t r = 0; r < rank; ++r) {
    double squares = lanes::least_value;
    for (std::size_t index = rank + r; index < time.size(); index += rank)
      squares += (time[index] - time[index - rank]) * (time[index] - time[index - rank]);
    loadings_.precisions[r] =
        static_cast<double>(fit.periods()) / (shared_term_tuning.lasting_steps * squares);
  }
}

void SharedTerm::admit(const Fit& fit, PairSlots::Known pair, float level) {
  const std::size_t block = pair.slot / lane_count;
  loadings_.by_block.resize(std::max(loadings_.block_count(), block + 1) * loadings_.rank());
  LoadingWriter(fit, loadings_).write(pair.key, pair.slot, [&] { return std::optional(level); });
}

void SharedTerm::advance(const Fit& fit, const TimeScales& scales, BinIndex from, BinIndex to) {
  const TimeRow move = scales.has_days ? usual_move(fit, scales, from, to) : TimeRow{};
  daily_step_.resize(cycle_trust_.size());
  std::ranges::transform(cycle_trust_, move, daily_step_.begin(), std::multiplies{});
}

void SharedTerm::forget(std::uint32_t slot) {
  if (slot / lane_count >= loadings_.block_count()) return;
  for (Lanes& loading : loadings_.of(slot / lane_count)) loading[slot % lane_count] = 0;
}

}  // namespace lacuna::completion
