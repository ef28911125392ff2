#include "completion/pair_filter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "completion/scaling.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;

// Memories: the first in bins, the others in hours. The last level's is Pace::memory.
constexpr float quick_bins = 0.9F;
constexpr float recent_hours = 0.5F;
constexpr float slow_hours = 3.F;
constexpr float carry_hours = 6.F;
constexpr float profile_days = 7.F;
// How strongly each level leans on the next slower one, in bins.
constexpr float lean = 0.1F;
// The power of its error by which a level's share of the blend falls.
constexpr float blend_power = 12.F;
// Errors are learnt up to this many standard deviations; further, once they persist.
constexpr float outlier_limit = 3.F;
constexpr float run_widening = 0.5F;
// No pair is taken to be steadier than this, in the logarithm.
constexpr float least_deviation = 0.01F;
constexpr float first_deviation = 0.3F;
// Half of a 90% interval, in mean absolute errors.
constexpr float interval_width = 2.25F;
constexpr float profile_prior_days = 1.F;

Lanes to_rate(Lanes logarithm, Lanes offset) {
  return max(exp(logarithm) - offset, 0);
}

}  // namespace

TimeOfDay::TimeOfDay(const Pace& pace, BinIndex bin) {
  const double days = static_cast<double>(bin - BinIndex{}) / pace.day;
  const double position = (days - std::floor(days)) * knots;
  before = std::min(static_cast<std::size_t>(position), knots - 1);
  after = (before + 1) % knots;
  share_after = static_cast<float>(position - static_cast<double>(before));
}

PairFilter::Rates::Rates(const Pace& pace)
    : keep_level{keep_for(quick_bins), keep_for(std::max(recent_hours * pace.hour, 3.F)),
                 keep_for(slow_hours * pace.hour), keep_for(pace.memory)},
      keep_long(keep_for(pace.memory)),
      keep_carry(keep_for(carry_hours * pace.hour)),
      keep_profile(keep_for(profile_days)),
      profile_weight(pace.has_days ? std::min(static_cast<float>(TimeOfDay::knots / pace.day), 1.F) : 0) {}

Lanes PairFilter::offset() const {
  return offset_share * usual_.mean + least_offset;
}

std::array<Lanes, PairFilter::level_count> PairFilter::levels() const {
  std::array<Lanes, level_count> levels{};
  levels.back() = levels_.back().mean;
  for (std::size_t k = level_count - 1; k-- > 0;) levels[k] = levels_[k].toward(levels[k + 1], lean);
  return levels;
}

Lanes PairFilter::profile(TimeOfDay time) const {
  return (1 - time.share_after) * profile_[time.before].toward(Lanes{}, profile_prior_days) +
         time.share_after * profile_[time.after].toward(Lanes{}, profile_prior_days);
}

// A profile counts for as much as it has been coming true.
Lanes PairFilter::profile_trust() const {
  return min(max((profile_match_.mean + 1e-4F) / (profile_power_.mean + 1e-4F), 0), 1.2F);
}

void PairFilter::forecast(Comparison& bin, Lanes shared, TimeOfDay time) const {
  const std::array<Lanes, level_count> level = levels();
  Lanes blend{};
  Lanes shares{};
  for (std::size_t k = 0; k < level_count; ++k) {
    const Lanes ratio = (misses_[0].mean + least_deviation) / (misses_[k].mean + least_deviation);
    const Lanes share = exp(clip(blend_power * log(ratio), 20));
    blend += share * level[k];
    shares += share;
  }
  bin.level = blend / shares;
  bin.slow_level = level[level_count - 2];
  bin.norm = level.back();
  bin.usual = usual_.mean;
  bin.offset = offset();
  bin.peak = peak_;
  bin.history = history_;

  const Lanes trust = profile_trust();
  bin.baseline = shared + carry_ + trust * profile(time);
  bin.profile_slope = trust * abs(profile_[time.after].mean - profile_[time.before].mean);
  const Lanes logarithm = bin.baseline + bin.level;
  const Lanes known = one_if(usual_.mean > 0);
  bin.expected = known * to_rate(logarithm, bin.offset);
  bin.estimate = bin.expected;
  bin.residual = log(bin.value + bin.offset) - bin.baseline;

  const Lanes shifted = bin.expected + bin.offset;
  bin.sampling_variance = min(bin.quantum / shifted * (bin.expected / shifted), 4);
  bin.staleness = lean / (levels_[1].weight + lean);
  const Lanes error = error_.toward(all(first_deviation), 1);
  const Lanes stale_error = error + bin.staleness * max(misses_.back().mean - error, 0);
  bin.variance = max(square(1.25F * stale_error), bin.sampling_variance) + least_deviation * least_deviation;
  bin.gap_variance = square(1.25F * stale_error) - square(1.25F * error);
  const Lanes reach = interval_width / 1.25F * sqrt(bin.variance);
  bin.low = known * to_rate(logarithm - reach, bin.offset);
  bin.high = known * to_rate(logarithm + reach, bin.offset);
}

void PairFilter::move_baseline(Comparison& bin, Lanes change) {
  bin.moved = change;
  bin.baseline += change;
  bin.residual -= change;
  bin.estimate = one_if(bin.usual > 0) * to_rate(bin.baseline + bin.level, bin.offset);
}

void PairFilter::learn(const Comparison& bin, TimeOfDay time, const Rates& rates) {
  const Lanes weight = bin.seen;
  // Until a pair has carried something it has no scale, and there is nothing to learn but that.
  const Lanes scaled = weight * one_if(usual_.mean > 0);
  const Lanes error = bin.residual - bin.level;
  const Lanes limit = outlier_limit * sqrt(bin.variance);
  const Lanes same_side = max(error > 0 ? run_ : -run_, 0);
  const Lanes tamed = bin.level + clip(error, limit * (1 + run_widening * square(same_side)));
  const Lanes outlying = min(max(abs(error) / limit - 1, 0), 1) * min(same_side + 1, 8);
  run_ += scaled * ((error > 0 ? outlying : -outlying) - run_);

  const std::array<Lanes, level_count> level = levels();
  error_.add(min(abs(error), limit), scaled, rates.keep_long);
  for (std::size_t k = 0; k < level_count; ++k) {
    const Lanes miss_limit = limit + 4 * misses_[k].mean;
    misses_[k].add(min(abs(bin.residual - level[k]), miss_limit), scaled, rates.keep_long);
    const bool is_norm = k + 1 == level_count;
    levels_[k].add(is_norm ? level[k] + clip(tamed - level[k], miss_limit) : tamed, scaled,
                   rates.keep_level[k]);
  }
  if (rates.profile_weight > 0) learn_profile(bin, scaled, time, rates);
  learn_usual(bin, weight, rates);
  carry_ = carry_ * rates.keep_carry + 1e-12F;
  // One spike lifts the peak only so far, or it would hide the next.
  const Lanes reached = weight * min(bin.value, 2 * max(peak_, usual_.mean));
  // Until a pair has been measured, its lower bounds are all that there is to know its size by.
  const Lanes bound = bin.at_least * one_if(history_ <= 0) * bin.value;
  peak_ = max(peak_ * rates.keep_long, reached + bound + least_offset);
  history_ = min(history_ + weight, 1e6F);
  last_value_ = bin.seen > 0 ? bin.value : last_value_;
  last_baseline_ = bin.seen > 0 ? bin.baseline : last_baseline_;
}

void PairFilter::learn_profile(const Comparison& bin, Lanes weight, TimeOfDay time, const Rates& rates) {
  const Lanes shape = profile(time);
  const Lanes limit = 3 * misses_.back().mean + 3 * least_deviation;
  const Lanes sample = profile_trust() * shape + clip(bin.residual - bin.norm, limit);
  profile_match_.add(sample * shape, weight, rates.keep_long);
  profile_power_.add(shape * shape, weight, rates.keep_long);
  gathered_[0].add(sample, weight * (rates.profile_weight * (1 - time.share_after)), 1);
  gathered_[1].add(sample, weight * (rates.profile_weight * time.share_after), 1);
}

void PairFilter::turn(TimeOfDay from, TimeOfDay to, const Rates& rates) {
  const auto commit = [&](std::size_t knot, Average& gathered) {
    // A few bins tell nearly as much about a day as all of them.
    const Lanes days = min(4 * gathered.weight, 1);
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

void PairFilter::learn_usual(const Comparison& bin, Lanes weight, const Rates& rates) {
  const Lanes old_offset = offset();
  const LaneMask is_first = (usual_.mean <= 0) & (weight * bin.value > 0);
  const Lanes sample = is_first ? bin.value : min(bin.value, 10 * max(usual_.mean, bin.expected));
  usual_.weight = usual_.weight * rates.keep_long + weight + 1e-9F;
  usual_.mean += (sample - usual_.mean) * (weight / usual_.weight);
  usual_.mean = usual_.mean > least_offset ? usual_.mean : Lanes{};
  // The levels are logarithms with the old offset in them.
  const Lanes new_offset = offset();
  const Lanes first_level = log(usual_.mean + new_offset) - bin.baseline;
  for (Average& level : levels_) {
    const Lanes rate = to_rate(level.mean + bin.baseline, old_offset);
    level.mean = is_first ? first_level : level.mean + log((rate + new_offset) / (rate + old_offset));
    level.weight = is_first ? all(1) : level.weight;
  }
}

void PairFilter::skip(float bins, const Rates& rates) {
  for (std::size_t k = 0; k < level_count; ++k) {
    levels_[k].weight = levels_[k].weight * std::max(std::pow(rates.keep_level[k], bins), 1e-9F) + 1e-9F;
  }
}

void PairFilter::forget_recent(std::size_t lane) {
  for (std::size_t k = 0; k + 1 < level_count; ++k) levels_[k].weight[lane] = 0;
  run_[lane] = 0;
}

void PairFilter::rebase(std::size_t lane, std::optional<float> rate) {
  const float value = rate ? *rate : last_value_[lane];
  usual_.mean[lane] = value;
  const float level = std::log(value + offset()[lane]) - last_baseline_[lane];
  for (Average& average : levels_) average.mean[lane] = level;
  run_[lane] = 0;
}

}  // namespace lacuna::completion
