#include "kernels/descent/engine.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <functional>
#include <utility>

#include "kernels/checks.hpp"

namespace lacuna::kernels::descent {
namespace {

void check_pair_rows(const Factors& factors) {
  if (factors.pair.size() != factors.pair_keys.size() * factors.rank) {
    throw std::invalid_argument("there must be one pair row for each pair key");
  }
  if (std::ranges::adjacent_find(factors.pair_keys, std::greater_equal()) != factors.pair_keys.end()) {
    throw std::invalid_argument("the pair keys must ascend");
  }
  if (!std::ranges::all_of(factors.pair, [](float value) { return std::isfinite(value); })) {
    throw std::invalid_argument("the pair factor has a value that is not finite");
  }
}

class DescentSolver final : public Solver {
 public:
  DescentSolver(std::size_t rank, std::unique_ptr<Engine> engine)
      : rank_(rank), engine_(std::move(engine)), factors_{.rank = rank} {}

  void load(Shape shape, std::span<const Entry> entries, std::span<const float> weights) override {
    check_load(shape, entries, weights);
    tensor_ = Tensor(shape, entries, weights);
    factors_ = {rank_, std::vector<float>(shape.origins * rank_),
                std::vector<float>(shape.destinations * rank_), std::vector<float>(shape.bins * rank_)};
    engine_state_ = EngineState::stale;
  }

  void append(std::span<const SlabEntry> slab) override {
    check_slab(shape(), slab);
    begin_change();
    tensor_.slabs.emplace_back(slab.begin(), slab.end());
    std::vector<float>& time = factors_.time;
    time.resize(time.size() + rank_);
    if (time.size() > rank_) std::copy_n(&time[time.size() - 2 * rank_], rank_, &time[time.size() - rank_]);
  }

  void replace(std::uint32_t bin, std::span<const SlabEntry> slab) override {
    check_bin(shape(), bin);
    check_slab(shape(), slab);
    begin_change();
    tensor_.slabs[bin].assign(slab.begin(), slab.end());
  }

  void evict(std::uint32_t oldest_bins) override {
    check_evict(shape(), oldest_bins);
    begin_change();
    tensor_.slabs.erase(tensor_.slabs.begin(), tensor_.slabs.begin() + oldest_bins);
    std::vector<float>& time = factors_.time;
    time.erase(time.begin(), time.begin() + static_cast<std::ptrdiff_t>(oldest_bins * rank_));
  }

  void grow(std::uint32_t origins, std::uint32_t destinations) override {
    check_grow(shape(), origins, destinations);
    begin_change();
    tensor_.origins = origins;
    tensor_.destinations = destinations;
    factors_.origin.resize(origins * rank_);
    factors_.destination.resize(destinations * rank_);
  }

  void set_factors(const Factors& factors) override {
    check_factors(shape(), rank_, factors);
    check_pair_rows(factors);
    factors_ = factors;
    send_to_engine();
  }

  Factors factors() const override {
    return engine_state_ == EngineState::ahead ? engine_->factors() : factors_;
  }

  SweepReport sweep(const SweepOptions& options) override {
    check_sweep(options);
    const auto start = std::chrono::steady_clock::now();
    if (engine_state_ == EngineState::stale) send_to_engine();
    engine_->run_epoch(options);
    engine_state_ = EngineState::ahead;
    return {.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
  }

  Shape shape() const override { return tensor_.shape(); }
  std::size_t entry_count() const override { return tensor_.entry_count(); }
  std::size_t peak_bytes() const override { return engine_->peak_bytes(); }

 private:
  // The engine holds an older tensor, or this one with factors_, or this one with newer factors.
  enum class EngineState : std::uint8_t { stale, level, ahead };

  void begin_change() {
    if (engine_state_ == EngineState::ahead) factors_ = engine_->factors();
    engine_state_ = EngineState::stale;
  }

  void send_to_engine() {
    if (engine_state_ == EngineState::stale) engine_->load(tensor_);
    engine_->set_factors(factors_);
    engine_state_ = EngineState::level;
  }

  std::size_t rank_;
  std::unique_ptr<Engine> engine_;
  Tensor tensor_;
  Factors factors_;
  EngineState engine_state_ = EngineState::stale;
};

}  // namespace

Tensor::Tensor(Shape shape, std::span<const Entry> entries, std::span<const float> weights)
    : origins(shape.origins), destinations(shape.destinations), slabs(shape.bins) {
  std::vector<std::size_t> counts(shape.bins);
  for (const Entry& entry : entries) ++counts[entry.bin];
  for (std::size_t bin = 0; bin < shape.bins; ++bin) slabs[bin].reserve(counts[bin]);
  for (std::size_t e = 0; e < entries.size(); ++e) {
    const auto& [origin, destination, bin, value] = entries[e];
    slabs[bin].push_back({origin, destination, value, weights.empty() ? 1 : weights[e]});
  }
  const auto key = [](const SlabEntry& entry) { return pair_key(entry.origin, entry.destination); };
  for (std::vector<SlabEntry>& slab : slabs) {
    if (!std::ranges::is_sorted(slab, {}, key)) std::ranges::sort(slab, {}, key);
  }
}

std::size_t Tensor::entry_count() const {
  std::size_t count = 0;
  for (const std::vector<SlabEntry>& slab : slabs) count += slab.size();
  return count;
}

std::unique_ptr<Solver> make_solver(std::size_t rank, std::unique_ptr<Engine> engine) {
  return std::make_unique<DescentSolver>(rank, std::move(engine));
}

std::size_t width_for(std::size_t rank, std::size_t least_width) {
  return std::max(std::bit_ceil(rank), least_width);
}

std::vector<float> resize_rows(std::span<const float> rows, std::size_t length, std::size_t new_length) {
  const std::size_t count = rows.size() / length;
  std::vector<float> resized(count * new_length);
  for (std::size_t row = 0; row < count; ++row) {
    std::copy_n(&rows[row * length], std::min(length, new_length), &resized[row * new_length]);
  }
  return resized;
}

}  // namespace lacuna::kernels::descent
