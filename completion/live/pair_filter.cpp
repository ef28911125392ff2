#include "completion/live/pair_filter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "completion/tensor/scaling.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct FilterTuning {
  // How long each level remembers. The long-term level's memory is TimeScales::memory.
  float quick_bins = 0.9F;
  float recent_hours = 0.5F;
  float least_recent_bins = 3.F;
  float slow_hours = 3.F;
  // How strongly each level leans on the next slower one, in bins.
  float lean = 0.1F;
  // A level's share of the blend falls with the twelfth power of its error, which is held within this ratio
  // of the first level's.
  float most_error_ratio = 5.3F;

  // Errors are learnt up to this many standard deviations. The limit widens with the square of the number of
  // outliers in a row, so that a lasting change is followed.
  float outlier_limit = 3.F;
  float run_widening = 0.5F;
  float longest_run = 8.F;
  // A level's own misses are learnt further, by this many times their mean.
  float miss_allowance = 4.F;
  // One bin counts for at most this many times the usual rate, and the peak so far; or a spike would hide the
  // next.
  float usual_limit = 10.F;
  float peak_limit = 2.F;
  // A first value was a fault if it is this many times one of the next few, and the pair then begins anew.
  float absurd_ratio = 1000.F;
  float doubtful_bins = 4.F;
  float longest_history = 1e6F;  // in bins; a float can still count them

  // In the logarithm: no pair is taken to be steadier than the first, and a new one is taken to be as noisy
  // as the second.
  float least_deviation = 0.01F;
  float first_deviation = 0.3F;
  float most_sampling_variance = 4.F;
  // A standard deviation, and half of a 90% interval, in mean absolute errors.
  float deviation_width = 1.25F;
  float interval_width = 2.25F;

  // The daily profile remembers a week, and begins as the tensor's cycle, with the weight of this many days.
  float profile_days = 7.F;
  float profile_prior_days = 2.F;
  // Departures teach it up to this many mean errors of the long-term level.
  float profile_limit = 3.F;
  // This share of a knot's bins tells as much about a day as all of them.
  float full_day_share = 0.25F;
  // It is trusted fully until its mean square passes the first, and never by more than the second.
  float profile_prior_power = 1e-4F;
  float most_profile_trust = 1.2F;
} filter_tuning;

Lanes to_rate(Lanes logarithm, Lanes offset) {
  return max(exp(logarithm) - offset, 0);
}

}  // namespace

TimeOfDay::TimeOfDay(const TimeScales& scales, BinIndex bin) {
  const double days = scales.local_days(bin);
  const double position = (days - std::floor(days)) * knots;
  before = std::min(static_cast<std::size_t>(position), knots - 1);
  after = (before + 1) % knots;
  share_after = static_cast<float>(position - static_cast<double>(before));
}

PairFilter::Rates::Rates(Measure measure, const TimeScales& scales)
    : offset_share(measure->offset_share),
      keep_level{
          keep_for(filter_tuning.quick_bins),
          keep_for(std::max(filter_tuning.recent_hours * scales.hour, filter_tuning.least_recent_bins)),
          keep_for(filter_tuning.slow_hours * scales.hour), keep_for(scales.memory)},
      keep_long(keep_for(scales.memory)),

      keep_profile(keep_for(filter_tuning.profile_days)),
      profile_weight(scales.has_days ? std::min(static_cast<float>(TimeOfDay::knots / scales.day), 1.F) : 0) {
}

Lanes PairFilter::offset(const Rates& rates) const {
  return rates.offset_share * usual_.mean + least_offset;
}

std::array<Lanes, PairFilter::level_count> PairFilter::levels() const {
  std::array<Lanes, level_count> levels{};
  levels.back() = levels_.back().mean;
  for (std::size_t k = level_count - 1; k-- > 0;)
    levels[k] = levels_[k].toward(levels[k + 1], filter_tuning.lean);
  return levels;
}

Lanes PairFilter::profile(TimeOfDay time) const {
  return (1 - time.share_after) * profile_[time.before].toward(cycle_, filter_tuning.profile_prior_days) +
         time.share_after * profile_[time.after].toward(cycle_, filter_tuning.profile_prior_days) - cycle_;
}

// A profile counts for as much as it has been coming true.
Lanes PairFilter::profile_trust() const {
  return min(max((profile_match_.mean + filter_tuning.profile_prior_power) /
                     (profile_power_.mean + filter_tuning.profile_prior_power),
                 0),
             filter_tuning.most_profile_trust);
}

Lanes PairFilter::blend(const std::array<Lanes, level_count>& level) const {
  Lanes sum{};
  Lanes shares{};
  for (std::size_t k = 0; k < level_count; ++k) {
    const Lanes ratio =
        (misses_[0].mean + filter_tuning.least_deviation) / (misses_[k].mean + filter_tuning.least_deviation);
    const Lanes held = min(max(ratio, 1 / filter_tuning.most_error_ratio), filter_tuning.most_error_ratio);
    const Lanes share = square(square(held * held * held));
    sum += share * level[k];
    shares += share;
  }
  return sum / shares;
}

LACUNA_LANES_KERNEL void PairFilter::forecast(ForecastBlock& bin, TimeOfDay time, const Rates& rates) const {
  bin.level = blend(levels());
  bin.long_level = long_level();
  bin.usual = usual_.mean;
  bin.offset = offset(rates);
  bin.peak = peak_;
  bin.history = history_;

  const Lanes trust = profile_trust();
  bin.baseline = cycle_ + trust * profile(time);
  bin.profile_slope = trust * abs(profile_[time.after].mean - profile_[time.before].mean);
  const Lanes logarithm = bin.baseline + bin.level;
  const Lanes known = one_if(usual_.mean > 0);
  bin.expected = known * to_rate(logarithm, bin.offset);

  bin.residual = log(bin.value + bin.offset) - bin.baseline;

  const Lanes shifted = bin.expected + bin.offset;
  bin.sampling_variance =
      min(bin.quantum / shifted * (bin.expected / shifted), filter_tuning.most_sampling_variance);
  bin.staleness = filter_tuning.lean / (levels_[1].weight + filter_tuning.lean);
  const Lanes error = error_.toward(all(filter_tuning.first_deviation), 1);
  const Lanes stale_error = error + bin.staleness * max(misses_.back().mean - error, 0);
  bin.variance = max(square(filter_tuning.deviation_width * stale_error), bin.sampling_variance) +
                 filter_tuning.least_deviation * filter_tuning.least_deviation;
  bin.gap_variance =
      square(filter_tuning.deviation_width * stale_error) - square(filter_tuning.deviation_width * error);
  const Lanes reach = filter_tuning.interval_width / filter_tuning.deviation_width * sqrt(bin.variance);
  bin.low = known * to_rate(logarithm - reach, bin.offset);
  bin.high = known * to_rate(logarithm + reach, bin.offset);
}

void PairFilter::start_cycle(Lanes term) {
  cycle_ += term;
  for (Average& knot : profile_) knot.mean += cycle_;
  for (Average& knot : gathered_) knot.mean += cycle_;
}

LACUNA_LANES_KERNEL void PairFilter::learn(const ForecastBlock& bin, TimeOfDay time, const Rates& rates) {
  const Lanes weight = bin.seen;
  // Until a pair has carried something it has no scale, and there is nothing to learn but that.
  const Lanes scaled = weight * one_if(usual_.mean > 0);
  const Lanes error = bin.residual - bin.level;
  const Lanes limit = filter_tuning.outlier_limit * sqrt(bin.variance);
  const Lanes same_side = max(error > 0 ? run_ : -run_, 0);
  const Lanes clipped = bin.level + clip(error, limit * (1 + filter_tuning.run_widening * square(same_side)));
  const Lanes outlying =
      min(max(abs(error) / limit - 1, 0), 1) * min(same_side + 1, filter_tuning.longest_run);
  run_ += scaled * ((error > 0 ? outlying : -outlying) - run_);

  const std::array<Lanes, level_count> level = levels();
  error_.add(min(abs(error), limit), scaled, rates.keep_long);
  for (std::size_t k = 0; k < level_count; ++k) {
    const Lanes miss_limit = limit + filter_tuning.miss_allowance * misses_[k].mean;
    misses_[k].add(min(abs(bin.residual - level[k]), miss_limit), scaled, rates.keep_long);
    const bool is_long_term = k + 1 == level_count;
    levels_[k].add(is_long_term ? level[k] + clip(clipped - level[k], miss_limit) : clipped, scaled,
                   rates.keep_level[k]);
  }
  if (rates.profile_weight > 0) learn_profile(bin, scaled, time, rates);
  learn_usual(bin, weight, rates);

  const Lanes reached = weight * min(bin.value, filter_tuning.peak_limit * max(peak_, usual_.mean));
  // Until a pair has been measured, its lower bounds are all that there is to know its size by.
  const Lanes bound = bin.at_least * one_if(history_ <= 0) * bin.value;
  peak_ = max(peak_ * rates.keep_long, reached + bound + least_offset);
  history_ = min(history_ + weight, filter_tuning.longest_history);
  last_value_ = bin.seen > 0 ? bin.value : last_value_;
  last_baseline_ = bin.seen > 0 ? bin.baseline : last_baseline_;
}

void PairFilter::learn_profile(const ForecastBlock& bin, Lanes weight, TimeOfDay time, const Rates& rates) {
  const Lanes shape = profile(time);
  const Lanes limit = filter_tuning.profile_limit * misses_.back().mean +
                      filter_tuning.profile_limit * filter_tuning.least_deviation;
  const Lanes sample = profile_trust() * shape + clip(bin.residual - bin.long_level, limit);
  profile_match_.add(sample * shape, weight, rates.keep_long);
  profile_power_.add(shape * shape, weight, rates.keep_long);
  gathered_[0].add(cycle_ + sample, weight * (rates.profile_weight * (1 - time.share_after)), 1);
  gathered_[1].add(cycle_ + sample, weight * (rates.profile_weight * time.share_after), 1);
}

void PairFilter::commit_profile(TimeOfDay from, TimeOfDay to, const Rates& rates) {
  const auto commit = [&](std::size_t knot, Average& gathered) {
    const Lanes days = min(gathered.weight / filter_tuning.full_day_share, 1);
    profile_[knot].add(gathered.mean, days, 1 - (1 - rates.keep_profile) * days);
    gathered = {};
  };
  commit(from.before, gathered_[0]);
  if (to.before == from.after) {
    std::swap(gathered_[0], gathered_[1]);
  } else {
    commit(from.after, gathered_[1]);
  }
}

void PairFilter::learn_usual(const ForecastBlock& bin, Lanes weight, const Rates& rates) {
  const LaneMask was_absurd = (history_ < filter_tuning.doubtful_bins) & (weight * bin.value > 0) &
                              (usual_.mean > filter_tuning.absurd_ratio * bin.value);
  usual_ = choose_lanes(was_absurd, Average{}, usual_);
  peak_ = was_absurd ? Lanes{} : peak_;
  const Lanes old_offset = offset(rates);
  const LaneMask is_first = (usual_.mean <= 0) & (weight * bin.value > 0);
  const Lanes sample =
      is_first ? bin.value : min(bin.value, filter_tuning.usual_limit * max(usual_.mean, bin.expected));
  usual_.weight = usual_.weight * rates.keep_long + weight + least_weight;
  usual_.mean += (sample - usual_.mean) * (weight / usual_.weight);
  usual_.mean = usual_.mean > least_offset ? usual_.mean : Lanes{};
  // The levels are logarithms with the old offset in them.
  const Lanes new_offset = offset(rates);
  // Each step is taken for all levels before the next, so that the processor can overlap them.
  std::array<Lanes, level_count> ratios{};
  for (std::size_t k = 0; k < level_count; ++k) {
    const Lanes rate = to_rate(levels_[k].mean + bin.baseline, old_offset);
    ratios[k] = (rate + new_offset) / (rate + old_offset);
  }
  for (std::size_t k = 0; k < level_count; ++k) levels_[k].mean += log(ratios[k]);
  if (!any(is_first)) return;
  const Average first{log(usual_.mean + new_offset) - bin.baseline, all(1)};
  for (Average& level : levels_) level = choose_lanes(is_first, first, level);
}

void PairFilter::skip(float bins, const Rates& rates) {
  for (std::size_t k = 0; k < level_count; ++k) {
    levels_[k].weight =
        levels_[k].weight * std::max(std::pow(rates.keep_level[k], bins), least_weight) + least_weight;
  }
}

void PairFilter::forget_recent(std::size_t lane) {
  for (std::size_t k = 0; k + 1 < level_count; ++k) levels_[k].weight[lane] = 0;
  run_[lane] = 0;
}

void PairFilter::rebase(std::size_t lane, std::optional<float> rate, const Rates& rates) {
  const float value = rate ? *rate : last_value_[lane];
  usual_.mean[lane] = value;
  const float level = std::log(value + offset(rates)[lane]) - last_baseline_[lane];
  for (Average& average : levels_) average.mean[lane] = level;
  run_[lane] = 0;
}

void advance(std::span<PairFilter> filters, const TimeScales& scales, BinIndex from, BinIndex to,
             const PairFilter::Rates& rates, const Workers& workers) {
  if (to - from > 1) {
    for (PairFilter& filter : filters) filter.skip(static_cast<float>(to - from - 1), rates);
  }
  const TimeOfDay before(scales, from);
  const TimeOfDay now(scales, to);
  if (scales.has_days && before.before != now.before) {
    workers.for_each(filters.size(), blocks_per_group,
                     [&](std::size_t block) { filters[block].commit_profile(before, now, rates); });
  }
}

}  // namespace lacuna::completion
