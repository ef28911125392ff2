#include "completion/model.hpp"

#include <algorithm>
#include <utility>

namespace lacuna::completion {

namespace {

// Errors beyond this many standard deviations count for less in following the shared term.
constexpr float shared_outlier = 1.5F;
constexpr float error_memory_hours = 6.F;

}  // namespace

Model::Model(BinGrid grid, const Options& options)
    : pace_(grid, options.window),
      rates_(pace_),
      pairs_(options.max_pairs),
      window_(pace_.window),
      refits_(grid, options),
      status_{.backend = options.backend} {}

void Model::compare(BinIndex bin, std::span<const Cell> cells) {
  move_to(bin);
  const std::vector<std::uint32_t> slots = pairs_.admit(cells, bin);
  filters_.resize(blocks_for(pairs_.capacity()));
  comparison_.assign(filters_.size(), {});
  for (std::size_t index = 0; index < cells.size(); ++index) {
    if (slots[index] == PairSlots::no_slot) {
      ++status_.ignored_cells;
      continue;
    }
    const Cell& cell = cells[index];
    Comparison& block = comparison_[slots[index] / lane_count];
    const std::size_t lane = slots[index] % lane_count;
    block.value[lane] = static_cast<float>(cell.value);
    block.quantum[lane] = cell.quantum;
    (cell.lower_bound ? block.at_least : block.seen)[lane] = 1;
  }
  const TimeOfDay time(pace_, bin);
  for (std::size_t block = 0; block < filters_.size(); ++block) {
    filters_[block].forecast(comparison_[block], shared_.at(block), time);
  }
  if (refits_.fit() != nullptr) follow_shared_term();
  measure_error();
}

void Model::move_to(BinIndex bin) {
  const BinIndex last = last_bin_.value_or(bin - 1);
  last_bin_ = bin;
  window_.put(bin, nullptr);
  freed_ = pairs_.retire_before(bin - pace_.window);
  for (const std::uint32_t slot : freed_) {
    clear_lane(filters_[slot / lane_count], slot % lane_count);
    shared_.forget(slot);
  }
  if (bin - last > 1) {
    for (PairFilter& filter : filters_) filter.skip(static_cast<float>(bin - last - 1), rates_);
  }
  const TimeOfDay from(pace_, last);
  const TimeOfDay to(pace_, bin);
  if (pace_.has_days && from.before != to.before) {
    for (PairFilter& filter : filters_) filter.turn(from, to, rates_);
  }
  if (refits_.collect(bin, status_)) adopt(*refits_.fit());
  if (refits_.fit() != nullptr) shared_.advance(*refits_.fit(), pace_, last, bin);
}

void Model::adopt(const Fit& fit) {
  for (std::size_t block = 0; block < filters_.size(); ++block) filters_[block].absorb(-shared_.at(block));
  shared_.adopt(fit, pairs_);
  for (std::size_t block = 0; block < filters_.size(); ++block) filters_[block].absorb(shared_.at(block));
}

void Model::follow_shared_term() {
  std::vector<Lanes> errors(filters_.size());
  std::vector<Lanes> weights(filters_.size());
  std::vector<Lanes> before(filters_.size());
  for (std::size_t block = 0; block < filters_.size(); ++block) {
    const Comparison& bin = comparison_[block];
    errors[block] = bin.residual - bin.level;
    const Lanes outlying = lanes::square(errors[block] / shared_outlier) / bin.variance;
    weights[block] = bin.seen / (bin.variance * (1 + outlying));
    before[block] = shared_.at(block);
  }
  shared_.correct(errors, weights);
  for (std::size_t block = 0; block < filters_.size(); ++block) {
    PairFilter::move_baseline(comparison_[block], shared_.at(block) - before[block]);
  }
}

void Model::measure_error() {
  const double keep = keep_for(error_memory_hours * pace_.hour);
  error_ *= keep;
  naive_error_ *= keep;
  volume_ *= keep;
  for (std::size_t block = 0; block < filters_.size(); ++block) {
    const Comparison& bin = comparison_[block];
    const Lanes counted = bin.seen * lanes::one_if(bin.history > 0);
    error_ += lanes::sum(counted * lanes::abs(bin.value - bin.expected));
    naive_error_ += lanes::sum(counted * lanes::abs(bin.value - filters_[block].last_value()));
    volume_ += lanes::sum(counted * bin.value);
  }
}

void Model::learn(std::span<const Cell> cells) {
  const BinIndex bin = window_.end() - 1;
  const TimeOfDay time(pace_, bin);
  for (std::size_t block = 0; block < filters_.size(); ++block) {
    filters_[block].learn(comparison_[block], time, rates_);
  }
  window_.put(bin, make_slab(cells));
  refits_.begin_if_due(window_, [this] { return candidates(); });
}

void Model::erase(BinIndex first, BinIndex end, const std::function<bool(Pair)>& chosen) {
  for (BinIndex bin = std::max(first, window_.first()); bin < std::min(end, window_.end()); ++bin) {
    if (!window_.at(bin)) continue;
    auto kept = std::make_shared<std::vector<Measurement>>(*window_.at(bin));
    std::erase_if(*kept, [&](const Measurement& measurement) { return chosen(pair_of(measurement.key)); });
    window_.put(bin, kept->empty() ? nullptr : std::move(kept));
  }
}

Scaling Model::candidates() const {
  Scaling pairs;
  pairs.reserve(pairs_.known().size());
  for (const auto [key, slot] : pairs_.known()) {
    pairs.push_back({.key = key, .offset = filters_[slot / lane_count].offset()[slot % lane_count]});
  }
  return pairs;
}

bool Model::warming_up() const {
  return std::cmp_less(window_.measured_bins(), pace_.warm_up());
}

Status Model::status() const {
  Status status = status_;
  status.warming_up = warming_up();
  status.rank = refits_.fit() != nullptr ? refits_.fit()->factors.rank : 0;
  status.window_bins = window_.slabs().size();
  status.window_entries = window_.entries();
  status.pairs = pairs_.known().size();
  status.error = volume_ > 0 ? error_ / volume_ : 0;
  status.naive_error = volume_ > 0 ? naive_error_ / volume_ : 0;
  return status;
}

}  // namespace lacuna::completion
