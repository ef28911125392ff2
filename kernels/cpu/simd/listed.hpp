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

#include "kernels/cpu/simd/fixed_point.hpp"
#include "kernels/cpu/simd/products.hpp"
#include "kernels/cpu/simd/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::cpu::HWY_NAMESPACE {

// Rounding h to 16 bits moves a solution by √(rank / entries) of the rounding error, so short runs are
// spared.
inline constexpr std::size_t bf16_entries_per_rank = 64;
inline constexpr std::size_t fixed_point_entries_per_rank = 16;

// Lane i of the result is the sum of the lanes of the i-th vector at `terms`.
template <std::size_t count, class Tag>
HWY_INLINE hn::Vec<Tag> sum_each(Tag d, const float* terms) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (count > 1) {
    const auto low = sum_each<count / 2>(d, terms);
    const auto high = sum_each<count / 2>(d, terms + count / 2 * lanes<Tag>);
    return hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
  }
#endif
  return hn::Load(d, terms);
}

template <std::size_t width>
class ListedSystem {
 public:
  ListedSystem(const EntryRun& run, std::size_t rank, float huber)
      : run_(run), rank_(rank), huber_(huber), is_weighted_(std::isfinite(huber) || run.weights != nullptr) {}

  void form([[maybe_unused]] bool has_matrix_unit, float* system) {
    std::size_t first = 0;
    if constexpr (suits_tiles<width>) {
      if (has_matrix_unit && run_.count >= bf16_entries_per_rank * rank_) {
        first = is_weighted_ ? add_on_tiles<true>() : add_on_tiles<false>();
      }
    }
    if constexpr (suits_fixed_point<width>) {
      if (run_.count >= fixed_point_entries_per_rank * rank_) {
        first = is_weighted_ ? add_in_fixed_point<true>() : add_in_fixed_point<false>();
      }
    }
    for (; first < run_.count; first += batch_entries) {
      const std::size_t count = std::min(batch_entries, run_.count - first);
      if (is_weighted_) {
        stage<false>(first, count);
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

  HWY_INLINE static void load(const float* from, Row& row) {
    for (std::size_t v = 0; v < vectors; ++v) row[v] = hn::Load(d, from + v * n);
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

  // Keeps an entry's h in a slot of the batch, with the terms of its prediction.
  HWY_INLINE void gather(const EntryRun& run, const Row& own, std::size_t entry, std::size_t slot) {
    Row h;
    load_h(run, entry, h);
    store(h, h_ + slot * width);
    auto terms = hn::Mul(own[0], h[0]);
    for (std::size_t v = 1; v < vectors; ++v) terms = hn::MulAdd(own[v], h[v], terms);
    hn::Store(terms, d, terms_ + slot * n);
  }

  // Sets out the values and final weights of gathered entries. Where both operands of a product are the same
  // h, a weight must go in as its root, on h and on the value.
  template <bool as_roots>
  HWY_INLINE void weigh(const EntryRun& run, std::size_t first, std::size_t count, std::size_t slot) {
    for (std::size_t e = 0; e < count; e += n) {
      const auto value = load_some(run.values + first + e, count - e);
      auto weight = hn::Set(d, 1);
      if (std::isfinite(huber_))
        weight = robustness(d, hn::Sub(value, sum_each<n>(d, terms_ + (slot + e) * n)), huber_);
      if (run.weights != nullptr) weight = hn::Mul(weight, load_some(run.weights + first + e, count - e));
      if constexpr (as_roots) weight = hn::Sqrt(weight);
      hn::Store(as_roots ? hn::Mul(weight, value) : value, d, values_ + slot + e);
      hn::Store(weight, d, weights_ + slot + e);
    }
  }

  template <bool as_roots>
  HWY_INLINE void stage(std::size_t first, std::size_t count) {
    const EntryRun run = run_;
    Row own;
    load(run.own_row, own);
#pragma GCC unroll 4
    for (std::size_t e = 0; e < count; ++e) gather(run, own, first + e, e);
    for (std::size_t e = count; e % n != 0; ++e) hn::Store(hn::Zero(d), d, terms_ + e * n);
    weigh<as_roots>(run, first, count, 0);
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

  // An entry's √w·h, and its √w·x.
  template <bool weighted>
  HWY_INLINE float load_rooted(const EntryRun& run, std::size_t entry, std::size_t slot, Row& h) const {
    if constexpr (weighted) {
      load_scaled_h(slot, weights_[slot], h);
      return values_[slot];
    } else {
      load_h(run, entry, h);
      return run.values[entry];
    }
  }

  // Takes whole batches, and returns how many entries that was.
  template <bool weighted>
  std::size_t add_in_fixed_point() {
    const EntryRun run = run_;
    std::size_t first = 0;
    for (; first + batch_entries <= run.count; first += batch_entries) {
      if constexpr (weighted) stage<true>(first, batch_entries);
      Row sums;
      Row squares;
      clear(sums);
      clear(squares);
      for (std::size_t e = 0; e < batch_entries; ++e) {
        Row h;
        const float value = load_rooted<weighted>(run, first + e, e, h);
        store(h, h_ + e * width);
        add_scaled(value, h, sums);
        for (std::size_t v = 0; v < vectors; ++v) squares[v] = hn::MulAdd(h[v], h[v], squares[v]);
      }
      add_sums(sums);
      const FixedPointBatch<width> batch(h_, squares);
      for (std::size_t row = 0; row < rank_; row += band_rows) batch.add_band(row, gram_);
    }
    return first;
  }

  // Takes whole sets, and returns how many entries that was. With weights, the batch holds two sets: the next
  // is gathered while this one is rounded, so that waiting for memory and arithmetic overlap.
  template <bool weighted>
  std::size_t add_on_tiles() {
    static_assert(batch_entries == 2 * tile_entries);
    const EntryRun run = run_;
    const std::size_t end = run.count / tile_entries * tile_entries;
    TileGram<width> tiles;
    Row own;
    load(run.own_row, own);
    if constexpr (weighted) stage<true>(0, tile_entries);
    for (std::size_t first = 0; first < end; first += tile_entries) {
      const std::size_t slot = first % batch_entries;
      const std::size_t next_slot = slot ^ tile_entries;
      const std::size_t next = std::min(first + tile_entries, end - tile_entries);
      Row sums[2];
      clear(sums[0]);
      clear(sums[1]);
#pragma GCC unroll 2
      for (std::size_t e = 0; e < tile_entries; e += 2) {
        Row h[2];
        const float even = load_rooted<weighted>(run, first + e, slot + e, h[0]);
        const float odd = load_rooted<weighted>(run, first + e + 1, slot + e + 1, h[1]);
        tiles.put(e / 2, h[0], h[1]);
        add_scaled(even, h[0], sums[0]);
        add_scaled(odd, h[1], sums[1]);
        for (std::size_t i = e; weighted && i < e + 2; ++i) gather(run, own, next + i, next_slot + i);
      }
      for (const Row& sum : sums) add_sums(sum);
      if constexpr (weighted) weigh<true>(run, next, tile_entries, next_slot);
      tiles.end_set();
    }
    tiles.finish(gram_);
    return end;
  }

  alignas(line_bytes) float terms_[batch_entries * n];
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
