#include "completion/tensor/periods.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace lacuna::completion {

namespace {

constexpr struct PeriodTuning {
  float period_hours = 0.5F;
  // A short window gets shorter periods, so that it has this many.
  std::int64_t least_periods = 48;
} period_tuning;

struct PairSum {
  PairKey key = 0;
  float sum = 0;
  float count = 0;
};

void add_slab(const std::vector<Measurement>& slab, std::vector<PairSum>& sums) {
  const std::size_t known = sums.size();
  std::size_t next = 0;
  for (const auto [key, value] : slab) {
    while (next < known && sums[next].key < key) ++next;
    if (next < known && sums[next].key == key) {
      sums[next].sum += value;
      ++sums[next++].count;
    } else {
      sums.push_back({key, value, 1});
    }
  }
  std::ranges::inplace_merge(sums, sums.begin() + static_cast<std::ptrdiff_t>(known), {}, &PairSum::key);
}

// The slabs of the bins from `first` on that hold anything.
std::vector<Slab> slabs_of(const Window& window, BinIndex first, std::int64_t bins) {
  std::vector<Slab> slabs;
  for (BinIndex bin = std::max(first, window.first()); bin < std::min(first + bins, window.end()); ++bin) {
    if (window.at(bin)) slabs.push_back(window.at(bin));
  }
  return slabs;
}

Slab mean_of(std::span<const Slab> slabs) {
  if (slabs.size() <= 1) return slabs.empty() ? nullptr : slabs.front();
  std::vector<PairSum> sums;
  for (const Slab& slab : slabs) add_slab(*slab, sums);
  auto means = std::make_shared<std::vector<Measurement>>(sums.size());
  std::ranges::transform(sums, means->begin(),
                         [](const PairSum& own) { return Measurement{own.key, own.sum / own.count}; });
  return means;
}

}  // namespace

std::int64_t longest_period(const TimeScales& scales) {
  return std::clamp<std::int64_t>(scales.window / period_tuning.least_periods, 1,
                                  scales.hours(period_tuning.period_hours));
}

const Window& Periods::of(const Window& bins, const Workers& workers) {
  const auto period_of = [&](BinIndex bin) {
    const std::int64_t number = bin - BinIndex{};
    return BinIndex{number / bins_each_ - (number % bins_each_ < 0 ? 1 : 0)};
  };
  const BinIndex first = period_of(bins.first());
  std::vector<Slab> means(static_cast<std::size_t>(period_of(bins.end() - 1) - first + 1));
  workers.for_each(means.size(), bins_per_group(bins) / bins_each_ + 1, [&](std::size_t index) {
    const BinIndex period = first + static_cast<std::int64_t>(index);
    const BinIndex start{(period - BinIndex{}) * bins_each_};
    const std::vector<Slab> slabs = slabs_of(bins, start, bins_each_);
    const bool is_unchanged = !slabs.empty() && slabs == slabs_of(bins_, start, bins_each_);
    means[index] = is_unchanged ? periods_.at(period) : mean_of(slabs);
  });
  bins_ = bins;
  periods_ = Window(first, std::move(means));
  return periods_;
}

}  // namespace lacuna::completion
