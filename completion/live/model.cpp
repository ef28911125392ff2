#include "completion/live/model.hpp"

#include <algorithm>
#include <utility>

#include "completion/workers.hpp"

namespace lacuna::completion {

namespace {

constexpr struct ModelTuning {
  // Errors beyond this many standard deviations count for less in following the shared term.
  float shared_outlier = 1.5F;
  // How far back the errors in the status reach.
  float error_memory_hours = 6.F;
  // The live estimator doubles the memory that a pair takes, so a model with more pairs than this does
  // without it.
  std::size_t most_refined_pairs = 100'000;
} model_tuning;

}  // namespace

Model::Model(Measure measure, BinGrid grid, const Options& options)
    : workers_(make_workers(options.threads)),
      scales_(grid, options.window),
      rates_(measure, scales_),
      pairs_(options.max_pairs),
      window_(scales_.window),
      frame_{.measure = measure},
      refits_(grid, options),
      refines_estimates_(options.refines_estimates),
      estimator_(measure, scales_),
      reconciler_(scales_),
      status_{.backend = options.backend} {}

void Model::compare(BinIndex bin, std::span<const Cell> cells) {
  if (refines_estimates() && last_bin_) estimator_.start_from(filters_, shared_, *last_bin_);
  move_to(bin);
  const std::vector<std::uint32_t> slots = pairs_.admit(cells, bin);
  filters_.resize(blocks_for(pairs_.capacity()));
  list_pairs();
  frame_.clear(filters_.size());
  for (std::size_t index = 0; index < cells.size(); ++index) {
    if (slots[index] == no_slot) {
      ++status_.ignored_cells;
      continue;
    }
    const Cell& cell = cells[index];
    frame_.columns.value[slots[index]] = static_cast<float>(cell.value);
    frame_.columns.quantum[slots[index]] = cell.quantum;
    (cell.lower_bound ? frame_.columns.at_least : frame_.columns.seen)[slots[index]] = 1;
  }
  const TimeOfDay time(scales_, bin);
  workers_.for_each(filters_.size(), blocks_per_group, [&](std::size_t block) {
    ForecastBlock forecast = frame_.block(block);
    filters_[block].forecast(forecast, shared_.at(block), time, rates_);
    frame_.set_block(block, forecast);
  });
  if (refits_.fit() != nullptr) follow_shared_term();
}

void Model::move_to(BinIndex bin) {
  const BinIndex last = last_bin_.value_or(bin - 1);
  last_bin_ = bin;

  put(bin, nullptr);
  frame_.freed_slots = pairs_.retire_before(bin - scales_.window);
  for (const std::uint32_t slot : frame_.freed_slots) {
    clear_lane(filters_[slot / lane_count], slot % lane_count);
    shared_.forget(slot);
  }
  advance(filters_, scales_, last, bin, rates_);
  if (refits_.collect(bin, status_)) adopt(*refits_.fit());
  if (refits_.fit() != nullptr) shared_.advance(*refits_.fit(), scales_, last, bin);
}

void Model::put(BinIndex bin, Slab slab) {
  window_.put(bin, std::move(slab));
  frame_.measured_bins = window_.measured_bins();
  frame_.warming_up = std::cmp_less(frame_.measured_bins, scales_.warm_up());
}

void Model::list_pairs() {
  frame_.bin = window_.end() - 1;
  frame_.pairs.resize(pairs_.known().size());
  std::ranges::transform(pairs_.known(), frame_.pairs.begin(),
                         [](PairSlots::Known known) { return PairSlot{pair_of(known.key), known.slot}; });
}

void Model::adopt(const Fit& fit) {
  for (std::size_t block = 0; block < filters_.size(); ++block)
    filters_[block].defer_change(-shared_.at(block));
  shared_.adopt(fit, pairs_);
  for (std::size_t block = 0; block < filters_.size(); ++block)
    filters_[block].defer_change(shared_.at(block));
}

void Model::follow_shared_term() {
  std::vector<Lanes> errors(filters_.size());
  std::vector<Lanes> weights(filters_.size());
  std::vector<Lanes> before(filters_.size());
  workers_.for_each(filters_.size(), blocks_per_group, [&](std::size_t block) {
    const ForecastBlock bin = frame_.block(block);
    errors[block] = bin.residual - bin.level;
    const Lanes outlying = lanes::square(errors[block] / model_tuning.shared_outlier) / bin.variance;
    weights[block] = bin.seen / (bin.variance * (1 + outlying));
    before[block] = shared_.at(block);
  });
  shared_.correct(errors, weights, workers_);
  workers_.for_each(filters_.size(), blocks_per_group, [&](std::size_t block) {
    ForecastBlock forecast = frame_.block(block);
    PairFilter::move_baseline(forecast, shared_.at(block) - before[block]);
    frame_.set_block(block, forecast);
  });
}

void Model::measure_error(std::span<const Lanes> last_values) {
  const double keep = keep_for(model_tuning.error_memory_hours * scales_.hour);
  error_ *= keep;
  naive_error_ *= keep;
  volume_ *= keep;
  for (std::size_t block = 0; block < filters_.size(); ++block) {
    const ForecastBlock bin = frame_.block(block);
    const Lanes counted = bin.seen * lanes::one_if(bin.history > 0);
    Lanes expected{};
    for (std::uint32_t lane = 0; lane < lane_count; ++lane)
      expected[lane] = shown(block * lane_count + lane).expected;
    error_ += lanes::sum(counted * lanes::abs(bin.value - expected));
    naive_error_ += lanes::sum(counted * lanes::abs(bin.value - last_values[block]));
    volume_ += lanes::sum(counted * bin.value);
  }
}

void Model::learn(std::span<const Cell> cells, std::span<const Cell> totals) {
  const BinIndex bin = window_.end() - 1;
  const TimeOfDay time(scales_, bin);
  std::vector<Lanes> last_values(filters_.size());
  workers_.for_each(filters_.size(), blocks_per_group, [&](std::size_t block) {
    last_values[block] = filters_[block].last_value();
    filters_[block].learn(frame_.block(block), time, rates_);
  });
  if (refines_estimates()) {
    shown_ = estimator_.add(frame_, shared_, workers_);
  } else if (!std::exchange(shown_, {}).empty()) {
    estimator_ = LiveEstimator(frame_.measure, scales_);
  }
  if (!totals.empty()) reconcile(totals);
  measure_error(last_values);
  put(bin, make_slab(cells));
  refits_.begin_if_due(window_, [this] { return candidates(); });
}

bool Model::refines_estimates() const {
  return refines_estimates_ && pairs_.capacity() <= model_tuning.most_refined_pairs;
}

void Model::reconcile(std::span<const Cell> totals) {
  for (auto slot = static_cast<std::uint32_t>(shown_.size()); slot < pairs_.capacity(); ++slot)
    shown_.push_back(shown(slot));
  std::vector<UncertainValue> values;
  values.reserve(frame_.pairs.size());
  frame_.for_each_pair(whole_network, [&](const PairForecast& view) {
    const LiveEstimate& own = shown_[view.slot];
    values.push_back(
        view.is_measured()
            ? UncertainValue{view.pair, view.value}
            : UncertainValue::within(view.pair, std::max(own.estimate, view.value), own.low, own.high));
  });
  reconciler_.reconcile(values, totals);
  for (std::size_t index = 0; index < values.size(); ++index)
    shown_[frame_.pairs[index].slot].estimate = static_cast<float>(values[index].value);
}

LiveEstimate Model::shown(std::uint32_t slot) const {
  if (slot < shown_.size()) return shown_[slot];
  const auto& columns = frame_.columns;
  return {columns.expected[slot], columns.low[slot], columns.high[slot], columns.estimate[slot]};
}

void Model::erase(BinIndex first, BinIndex end, const std::function<bool(Pair)>& chosen) {
  for (BinIndex bin = std::max(first, window_.first()); bin < std::min(end, window_.end()); ++bin) {
    if (!window_.at(bin)) continue;
    auto kept = std::make_shared<std::vector<Measurement>>(*window_.at(bin));
    std::erase_if(*kept, [&](const Measurement& measurement) { return chosen(pair_of(measurement.key)); });
    put(bin, kept->empty() ? nullptr : std::move(kept));
  }
}

Scaling Model::candidates() const {
  Scaling pairs;
  pairs.reserve(pairs_.known().size());
  for (const auto [key, slot] : pairs_.known()) {
    pairs.push_back({.key = key, .offset = filters_[slot / lane_count].offset(rates_)[slot % lane_count]});
  }
  return pairs;
}

Status Model::status() const {
  Status status = status_;
  status.warming_up = frame_.warming_up;
  status.rank = refits_.fit() != nullptr ? refits_.fit()->factors.rank : 0;
  status.window_bins = window_.slabs().size();
  status.window_entries = window_.entries();
  status.pairs = pairs_.known().size();
  status.error = volume_ > 0 ? error_ / volume_ : 0;
  status.naive_error = volume_ > 0 ? naive_error_ / volume_ : 0;
  return status;
}

}  // namespace lacuna::completion
