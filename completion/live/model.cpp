#include "completion/live/model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "completion/workers.hpp"

namespace lacuna::completion {

namespace {

// How far back the errors in the status reach.
constexpr float error_memory_hours = 6;

const PairPrior no_prior;

}  // namespace

Model::Model(Measure measure, BinGrid grid, const Options& options)
    : workers_(make_workers(options.threads)),
      scales_(options.scales(grid)),
      rates_(measure, scales_),
      pairs_(options.max_pairs),
      window_(scales_.window),
      frame_{.measure = measure},
      refits_(grid, options),
      refines_estimates_(options.refines_estimates),
      estimator_(measure, scales_),
      histories_(scales_),
      reconciler_(scales_),
      status_{.backend = options.backend} {}

void Model::compare(BinIndex bin, std::span<const Cell> cells) {
  move_to(bin);
  const std::vector<std::uint32_t> slots = pairs_.admit(cells, bin, workers_);
  filters_.resize(blocks_for(pairs_.capacity()));
  activities_.resize(filters_.size());
  frame_.bin = bin;
  if (frame_.pairs.size() != pairs_.known().size() || !frame_.freed_slots.empty()) {
    list_pairs();
    admit_to_tensor(cells, slots);
  }
  frame_.resize(filters_.size());
  auto& columns = frame_.columns;
  workers_.for_groups(columns.value.size(), pairs_per_group, [&](std::size_t first, std::size_t end) {
    for (auto* column : {&columns.value, &columns.quantum, &columns.seen, &columns.at_least})
      std::ranges::fill(std::span(*column).subspan(first, end - first), 0.F);
  });
  status_.ignored_cells += std::ranges::count(slots, no_slot);
  workers_.for_each(cells.size(), pairs_per_group, [&](std::size_t index) {
    if (slots[index] == no_slot) return;
    const Cell& cell = cells[index];
    columns.value[slots[index]] = static_cast<float>(cell.value);
    columns.quantum[slots[index]] = cell.quantum;
    (cell.lower_bound ? columns.at_least : columns.seen)[slots[index]] = 1;
  });
  const TimeOfDay time(scales_, bin);
  workers_.for_each(filters_.size(), blocks_per_group, [&](std::size_t block) {
    PairFilter::prefetch_after(filters_, block, time);
    ForecastBlock forecast = frame_.block(block);
    filters_[block].follow_cycle(shared_.daily_move(block), rates_);
    filters_[block].forecast(forecast, time, rates_);
    frame_.set_block(block, forecast);
  });
}

void Model::move_to(BinIndex bin) {
  const BinIndex last = last_bin_.value_or(bin - 1);
  last_bin_ = bin;

  put(bin, nullptr);
  frame_.freed_slots = pairs_.retire_before(bin - scales_.window, bin);
  for (const std::uint32_t slot : frame_.freed_slots) {
    clear_lane(filters_[slot / lane_count], slot % lane_count);
    clear_lane(activities_[slot / lane_count], slot % lane_count);
    shared_.forget(slot);
  }
  advance(filters_, scales_, last, bin, rates_, workers_);
  if (refits_.collect(bin, status_)) {
    shared_.adopt(*refits_.fit(), scales_, pairs_, std::bind_front(&Model::level_if_busy, this), workers_);
    estimator_.note_new_loadings();
  }
  if (refits_.fit() != nullptr) shared_.advance(*refits_.fit(), scales_, last, bin);
}

// A pair's nodes give it a daily cycle from its first bin.
void Model::admit_to_tensor(std::span<const Cell> cells, std::span<const std::uint32_t> slots) {
  if (refits_.fit() == nullptr) return;
  const auto note_if_new = [&](std::size_t index, std::vector<std::size_t>& list) {
    const std::uint32_t slot = slots[index];
    if (slot == no_slot || cells[index].value == 0) return;
    const Activity& own = activities_[slot / lane_count];
    if ((own.busy_bins + own.idle_run)[slot % lane_count] <= 0) list.push_back(index);
  };
  for (const std::size_t index : workers_.collect<std::size_t>(cells.size(), note_if_new)) {
    const auto level = static_cast<float>(std::log(cells[index].value * (1 + rates_.offset_share)));
    shared_.admit(*refits_.fit(), {key_of(cells[index].pair), slots[index]}, level);
    estimator_.note_new_loadings();
  }
}

std::optional<float> Model::level_if_busy(std::uint32_t slot) const {
  const PairFilter& filter = filters_[slot / lane_count];
  const std::size_t lane = slot % lane_count;
  if (activities_[slot / lane_count].busy_bins[lane] <= least_busy_share * filter.measured_bins()[lane])
    return std::nullopt;
  return std::log((filter.usual() + filter.offset(rates_))[lane]);
}

void Model::put(BinIndex bin, Slab slab) {
  window_.put(bin, std::move(slab));
  frame_.measured_bins = window_.measured_bins();
  frame_.warming_up = std::cmp_less(frame_.measured_bins, scales_.warm_up());
}

void Model::list_pairs() {
  frame_.bin = window_.end() - 1;
  frame_.pairs.resize(pairs_.known().size());
  workers_.for_each(frame_.pairs.size(), cells_per_group, [&](std::size_t index) {
    const auto [key, slot] = pairs_.known()[index];
    frame_.pairs[index] = {pair_of(key), slot};
  });
}

void Model::measure_error(std::span<const Lanes> last_values) {
  const std::vector<Lanes> sums =
      workers_.sums<Lanes>(filters_.size(), 3, [&](std::size_t block, std::span<Lanes> own) {
        const ForecastBlock bin = frame_.block(block);
        const Lanes counted = bin.seen * lanes::one_if(bin.history > 0);
        Lanes expected = bin.expected;
        for (std::size_t slot = block * lane_count; slot < std::min((block + 1) * lane_count, shown_.size());
             ++slot)
          expected[slot % lane_count] = shown_[slot].expected;
        own[0] += counted * lanes::abs(bin.value - expected);
        own[1] += counted * lanes::abs(bin.value - last_values[block]);
        own[2] += counted * bin.value;
      });
  const double keep = keep_for(error_memory_hours * scales_.hour);
  error_ = keep * error_ + lanes::sum(sums[0]);
  naive_error_ = keep * naive_error_ + lanes::sum(sums[1]);
  volume_ = keep * volume_ + lanes::sum(sums[2]);
}

void Model::learn(std::span<const Cell> cells, std::span<const Cell> totals) {
  const BinIndex bin = window_.end() - 1;
  const TimeOfDay time(scales_, bin);
  std::vector<Lanes> last_values(filters_.size());
  workers_.for_each(filters_.size(), blocks_per_group, [&](std::size_t block) {
    PairFilter::prefetch_after(filters_, block, time);
    last_values[block] = filters_[block].last_value();
    filters_[block].learn(frame_.block(block), time, rates_);
    activities_[block].add(frame_.block(block).value, scales_.memory);
  });
  if (refines_estimates_) {
    estimator_.add(frame_, filters_, shared_.loadings(), workers_, shown_);
    histories_.add(frame_, refits_.fit() != nullptr ? refits_.fit()->prior : no_prior, shown_, workers_);
  } else {
    shown_.clear();
  }
  if (!totals.empty()) reconcile(totals);
  measure_error(last_values);
  put(bin, make_slab(cells, workers_));
  refits_.begin_if_due(window_, [this] { return candidates(); });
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

std::size_t Model::shorten_window(std::size_t most_entries) {
  std::size_t dropped = 0;
  for (; window_.entries() > most_entries && std::cmp_greater(window_.measured_bins(), scales_.warm_up() + 1);
       ++dropped)
    window_.drop_oldest();
  return dropped;
}

void Model::erase(BinIndex first, BinIndex end, const std::function<bool(Pair)>& chosen) {
  for (BinIndex bin = std::max(first, window_.first()); bin < std::min(end, window_.end()); ++bin) {
    if (!window_.at(bin)) continue;
    auto kept = std::make_shared<std::vector<Measurement>>(*window_.at(bin));
    std::erase_if(*kept, [&](const Measurement& measurement) { return chosen(pair_of(measurement.key)); });
    put(bin, kept->empty() ? nullptr : std::move(kept));
  }
}

void Model::erase_before(BinIndex end, std::span<const Pair> pairs) {
  if (!pairs.empty())
    erase(window_.first(), end, [&](Pair pair) { return std::ranges::binary_search(pairs, pair); });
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
