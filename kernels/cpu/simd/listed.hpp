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
#include "kernels/cpu/simd/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::cpu::HWY_NAMESPACE {

// BF16 leaves an error of 2⁻⁹ in each h, which averages out only over a long run.
inline constexpr std::size_t min_entries_for_tiles = 1024;

// Lane i of the result is the sum of the lanes of terms[i].
template <std::size_t count, class Tag>
HWY_INLINE hn::Vec<Tag> sum_each([[maybe_unused]] Tag d, const hn::Vec<Tag>* terms) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (count > 1) {
    const auto low = sum_each<count / 2>(d, terms);
    const auto high = sum_each<count / 2>(d, terms + count / 2);
    return hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
  }
#endif
  return *terms;
}

template <std::size_t width>
class ListedSystem {
 public:
  ListedSystem(const EntryRun& run, std::size_t rank, float huber)
      : run_(run), rank_(rank), huber_(huber), is_weighted_(std::isfinite(huber) || run.weights != nullptr) {}

  void form([[maybe_unused]] bool has_matrix_unit, float* system) {
    std::size_t first = 0;
    if constexpr (suits_tiles<width>) {
      if (has_matrix_unit && run_.count >= min_entries_for_tiles) first = add_on_tiles();
    }
    for (; first < run_.count; first += batch_entries) {
      const std::size_t count = std::min(batch_entries, run_.count - first);
      if (is_weighted_) {
        stage(first, count);
        add_staged(count);
      } else {
        add_plain(first, count);
      }
    }
    pack_system<width>(gram_, sums_, rank_, system);
  }

 private:
  using Tag = RowTag<width>;
  static constexpr Tag d{};
  static constexpr std::size_t n = lanes<Tag>;
  static constexpr std::size_t vectors = width / n;
  using Row = hn::Vec<Tag>[vectors];

  // Callers pass a local copy of the run, which the compiler knows that no store can change.
  HWY_INLINE static void load_h(const EntryRun& run, std::size_t entry, Row& h) {
    const float* first = run.first_factor + run.first[entry] * width;
    const float* second = run.second_factor + (run.second[entry] - run.second_base) * width;
    for (std::size_t v = 0; v < vectors; ++v)
      h[v] = hn::Mul(hn::Load(d, first + v * n), hn::Load(d, second + v * n));
  }

  HWY_INLINE void load_scaled_h(std::size_t e, float scale, Row& h) const {
    for (std::size_t v = 0; v < vectors; ++v)
      h[v] = hn::Mul(hn::Set(d, scale), hn::Load(d, h_ + e * width + v * n));
  }

  HWY_INLINE static void store(const Row& row, float* to) {
    for (std::size_t v = 0; v < vectors; ++v) hn::Store(row[v], d, to + v * n);
  }

  // Reads no more than `available` values.
  HWY_INLINE static hn::Vec<Tag> load_some(const float* from, std::size_t available) {
    if (HWY_LIKELY(available >= n)) return hn::LoadU(d, from);
    float padded[n] = {};
    std::copy_n(from, available, padded);
    return hn::LoadU(d, padded);
  }

  HWY_INLINE static void clear(Row& row) {
#pragma GCC unroll 16
    for (auto& vector : row) vector = hn::Zero(d);
  }

  HWY_INLINE static void add_scaled(float scale, const Row& row, Row& sums) {
    for (std::size_t v = 0; v < vectors; ++v) sums[v] = hn::MulAdd(hn::Set(d, scale), row[v], sums[v]);
  }

  HWY_INLINE void add_sums(const Row& sums) {
    for (std::size_t v = 0; v < vectors; ++v)
      hn::Store(hn::Add(hn::Load(d, sums_ + v * n), sums[v]), d, sums_ + v * n);
  }

  void add_plain(std::size_t first, std::size_t count) {
    const EntryRun run = run_;
    Row sums;
    clear(sums);
    for (std::size_t e = 0; e < count; ++e) {
      Row h;
      load_h(run, first + e, h);
      store(h, h_ + e * width);
      add_scaled(run.values[first + e], h, sums);
    }
    add_sums(sums);
    add_outer_products<width>(h_, h_, count, rank_, gram_);
  }

  // Sets out a batch's h, values and final weights.
  HWY_INLINE void stage(std::size_t first, std::size_t count) {
    const EntryRun run = run_;
    const float huber = huber_;
    Row own;
    for (std::size_t v = 0; v < vectors; ++v) own[v] = hn::Load(d, run.own_row + v * n);
    hn::Vec<Tag> terms[batch_entries];
#pragma GCC unroll 4
    for (std::size_t e = 0; e < count; ++e) {
      Row h;
      load_h(run, first + e, h);
      store(h, h_ + e * width);
      auto term = hn::Mul(own[0], h[0]);
      for (std::size_t v = 1; v < vectors; ++v) term = hn::MulAdd(own[v], h[v], term);
      terms[e] = term;
    }
    for (std::size_t e = count; e % n != 0; ++e) terms[e] = hn::Zero(d);
    for (std::size_t e = 0; e < count; e += n) {
      const auto value = load_some(run.values + first + e, count - e);
      auto weight = std::isfinite(huber) ? robustness(d, hn::Sub(value, sum_each<n>(d, terms + e)), huber)
                                         : hn::Set(d, 1);
      if (run.weights != nullptr) weight = hn::Mul(weight, load_some(run.weights + first + e, count - e));
      hn::Store(value, d, values_ + e);
      hn::Store(weight, d, weights_ + e);
    }
  }

  void add_staged(std::size_t count) {
    Row sums;
    clear(sums);
#pragma GCC unroll 4
    for (std::size_t e = 0; e < count; ++e) {
      Row weighted;
      load_scaled_h(e, weights_[e], weighted);
      store(weighted, weighted_h_ + e * width);
      add_scaled(values_[e], weighted, sums);
    }
    add_sums(sums);
    add_outer_products<width>(weighted_h_, h_, count, rank_, gram_);
  }

  // Takes whole sets of entries, and returns how many entries that was.
  std::size_t add_on_tiles() {
    TileGram<width> tiles;
    std::size_t first = 0;
    for (; first + tile_entries <= run_.count; first += tile_entries) {
      if (is_weighted_) {
        put_on_tiles<true>(first, tiles);
      } else {
        put_on_tiles<false>(first, tiles);
      }
      tiles.end_set();
    }
    tiles.finish(gram_);
    return first;
  }

  // Both operands are the same h, so a weight goes in as its root, on h and on the value.
  template <bool weighted>
  HWY_INLINE void put_on_tiles(std::size_t first, TileGram<width>& tiles) {
    const EntryRun run = run_;
    if constexpr (weighted) {
      stage(first, tile_entries);
      for (std::size_t e = 0; e < tile_entries; e += n) {
        const auto root = hn::Sqrt(hn::Load(d, weights_ + e));
        hn::Store(root, d, weights_ + e);
        hn::Store(hn::Mul(root, hn::Load(d, values_ + e)), d, values_ + e);
      }
    }
    const float* values = weighted ? values_ : run.values + first;
    Row h[2];
    Row sums[2];
    for (Row& sum : sums) clear(sum);
    for (std::size_t e = 0; e < tile_entries; e += 2) {
      for (std::size_t i = 0; i < 2; ++i) {
        if constexpr (weighted) {
          load_scaled_h(e + i, weights_[e + i], h[i]);
        } else {
          load_h(run, first + e + i, h[i]);
        }
      }
      tiles.put(e / 2, h[0], h[1]);
      for (std::size_t i = 0; i < 2; ++i) add_scaled(values[e + i], h[i], sums[i]);
    }
    for (const Row& sum : sums) add_sums(sum);
  }

  alignas(line_bytes) float h_[batch_entries * width];
  alignas(line_bytes) float weighted_h_[batch_entries * width];
  alignas(line_bytes) float values_[batch_entries];
  alignas(line_bytes) float weights_[batch_entries];
  alignas(line_bytes) float gram_[width * width] = {};
  alignas(line_bytes) float sums_[width] = {};
  const EntryRun& run_;
  std::size_t rank_;
  float huber_;
  bool is_weighted_;
};

}  // namespace lacuna::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
