// The normal equations of listed entries. h is formed a batch at a time, and never leaves the cache.
#if defined(LACUNA_SIMD_LISTED) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_SIMD_LISTED
#undef LACUNA_SIMD_LISTED
#else
#define LACUNA_SIMD_LISTED
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "kernels/cpu/simd/products.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::cpu::HWY_NAMESPACE {

template <std::size_t width>
class ListedSystem {
 public:
  ListedSystem(const EntryRun& run, std::size_t rank, float huber) : run_(run), rank_(rank), huber_(huber) {}

  void form(float* system) {
    for (std::size_t first = 0; first < run_.count; first += batch_entries) {
      const std::size_t count = std::min(batch_entries, run_.count - first);
      if (std::isfinite(huber_)) {
        multiply_rows<true>(first, count);
        reweigh(first, count);
        add_weighted(first, count, weights_);
      } else if (run_.weights != nullptr) {
        multiply_rows<false>(first, count);
        add_weighted(first, count, run_.weights + first);
      } else {
        add_plain(first, count);
      }
    }
    pack_system<width>(gram_, sums_, rank_, system);
  }

 private:
  using Tag = RowTag<width>;
  using Row = hn::Vec<Tag>[width / lanes<Tag>];
  static constexpr Tag d{};
  static constexpr std::size_t n = lanes<Tag>;

  HWY_INLINE static void load_h(const EntryRun& run, std::size_t entry, Row& h) {
    const float* first = run.first_factor + run.first[entry] * width;
    const float* second = run.second_factor + (run.second[entry] - run.second_base) * width;
    for (std::size_t v = 0; v < width / n; ++v)
      h[v] = hn::Mul(hn::Load(d, first + v * n), hn::Load(d, second + v * n));
  }

  HWY_INLINE void add_sums(const Row& sums) {
    for (std::size_t v = 0; v < width / n; ++v)
      hn::Store(hn::Add(hn::Load(d, sums_ + v * n), sums[v]), d, sums_ + v * n);
  }

  void add_plain(std::size_t first, std::size_t count) {
    const EntryRun run = run_;  // a copy, which the compiler knows that no store can change
    Row sums;
    for (auto& sum : sums) sum = hn::Zero(d);
    for (std::size_t e = 0; e < count; ++e) {
      Row h;
      load_h(run, first + e, h);
      const auto value = hn::Set(d, run.values[first + e]);
      for (std::size_t v = 0; v < width / n; ++v) {
        hn::Store(h[v], d, h_ + e * width + v * n);
        sums[v] = hn::MulAdd(value, h[v], sums[v]);
      }
    }
    add_sums(sums);
    add_outer_products<width>(h_, h_, count, rank_, gram_);
  }

  template <bool with_residuals>
  void multiply_rows(std::size_t first, std::size_t count) {
    const EntryRun run = run_;
    Row own;
    for (std::size_t v = 0; v < width / n; ++v) own[v] = hn::Load(d, run.own_row + v * n);
    for (std::size_t e = 0; e < count; ++e) {
      Row h;
      load_h(run, first + e, h);
      for (std::size_t v = 0; v < width / n; ++v) hn::Store(h[v], d, h_ + e * width + v * n);
      if constexpr (with_residuals) {
        auto terms = hn::Mul(own[0], h[0]);
        for (std::size_t v = 1; v < width / n; ++v) terms = hn::MulAdd(own[v], h[v], terms);
        residuals_[e] = run.values[first + e] - hn::GetLane(hn::SumOfLanes(d, terms));
      }
    }
  }

  void reweigh(std::size_t first, std::size_t count) {
    const LineTag line;
    for (std::size_t e = 0; e < count; e += hn::Lanes(line)) {
      hn::Store(robustness(hn::Load(line, residuals_ + e), huber_), line, weights_ + e);
    }
    if (run_.weights == nullptr) return;
    for (std::size_t e = 0; e < count; ++e) weights_[e] *= run_.weights[first + e];
  }

  void add_weighted(std::size_t first, std::size_t count, const float* weights) {
    const float* values = run_.values + first;
    Row sums;
    for (auto& sum : sums) sum = hn::Zero(d);
    for (std::size_t e = 0; e < count; ++e) {
      const auto weight = hn::Set(d, weights[e]);
      const auto value = hn::Set(d, values[e]);
      for (std::size_t v = 0; v < width / n; ++v) {
        const auto weighted = hn::Mul(weight, hn::Load(d, h_ + e * width + v * n));
        hn::Store(weighted, d, weighted_h_ + e * width + v * n);
        sums[v] = hn::MulAdd(value, weighted, sums[v]);
      }
    }
    add_sums(sums);
    add_outer_products<width>(weighted_h_, h_, count, rank_, gram_);
  }

  alignas(line_bytes) float h_[batch_entries * width];
  alignas(line_bytes) float weighted_h_[batch_entries * width];
  alignas(line_bytes) float residuals_[batch_entries] = {};
  alignas(line_bytes) float weights_[batch_entries];
  alignas(line_bytes) float gram_[width * width] = {};
  alignas(line_bytes) float sums_[width] = {};
  const EntryRun& run_;
  std::size_t rank_;
  float huber_;
};

}  // namespace lacuna::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
