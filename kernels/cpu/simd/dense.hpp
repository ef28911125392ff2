// The normal equations of dense fibres. With w = 0 for a missing cell,
//
//     Σ w·h·hᵀ = Σ h·hᵀ − Σ (1 − w)·h·hᵀ.
//
// The first sum on the right is the same for every fibre, and the second has terms only where a cell is
// missing or weighted down. Residuals and Σ w·x·h are matrix products.
#if defined(LACUNA_SIMD_DENSE) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_SIMD_DENSE
#undef LACUNA_SIMD_DENSE
#else
#define LACUNA_SIMD_DENSE
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/products.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::cpu::HWY_NAMESPACE {

template <std::size_t width>
void complete_basis(const Basis& basis, std::size_t rank, float huber) {
  const std::size_t padded = round_up(basis.cells, line_floats);
  std::fill(basis.rows + basis.cells * width, basis.rows + padded * width, 0.0F);
  std::fill_n(basis.gram, width * width, 0.0F);
  for (std::size_t first = 0; first < basis.cells; first += batch_entries) {
    const float* rows = basis.rows + first * width;
    add_outer_products<width>(rows, rows, std::min(batch_entries, basis.cells - first), rank, basis.gram);
  }
  if (!std::isfinite(huber)) return;
  for (std::size_t first = 0; first < padded; first += line_floats) {
    transpose_rows(RowTag<width>(), basis.rows + first * width, width, basis.tiles + first * width);
  }
}

template <std::size_t width>
class DenseSystems {
 public:
  DenseSystems(const Bundle& bundle, const Basis& basis, std::size_t rank, float huber,
               BundleScratch& scratch)
      : bundle_(bundle), basis_(basis), rank_(rank), huber_(huber), scratch_(scratch) {}

  void form() {
    const std::size_t padded = round_up(basis_.cells, line_floats);
    for (std::size_t first = 0; first < padded; first += block_cells) {
      const std::size_t count = std::min(block_cells, padded - first);
      if (std::isfinite(huber_)) predict(first, count);
      for (std::size_t f = 0; f < bundle_.count; ++f) weigh(f, first, count);
      add_band<width, 1, block_cells>(cells_[0], basis_.rows + first * width, count, rank_, sums_[0]);
    }
    for (std::size_t f = 0; f < bundle_.count; ++f) {
      form_gram(f);
      pack_system<width>(gram_, sums_[f], rank_, bundle_.systems[f]);
    }
  }

 private:
  static constexpr std::size_t block_cells = 128;
  static constexpr LineTag line{};
  static constexpr std::size_t n = lanes<LineTag>;
  static_assert(bundle_fibres == band_rows);

  void predict(std::size_t first, std::size_t count) {
    const auto& coefficients = bundle_.coefficients;
    for (std::size_t cell = 0; cell < count; cell += n) {
      const float* tile =
          basis_.tiles + (first + cell / line_floats * line_floats) * width + cell % line_floats;
      hn::Vec<LineTag> sums[bundle_fibres];
#pragma GCC unroll 8
      for (auto& sum : sums) sum = hn::Zero(line);
      for (std::size_t r = 0; r < rank_; ++r) {
        const auto h = hn::Load(line, tile + r * line_floats);
        for (std::size_t f = 0; f < bundle_fibres; ++f) {
          sums[f] = hn::MulAdd(hn::Set(line, coefficients[f][r]), h, sums[f]);
        }
      }
#pragma GCC unroll 8
      for (std::size_t f = 0; f < bundle_fibres; ++f) hn::Store(sums[f], line, cells_[f] + cell);
    }
  }

  // Notes each cell's w, and turns its prediction into w·x.
  void weigh(std::size_t f, std::size_t first, std::size_t count) {
    const Fibre fibre = bundle_.fibres[f];
    const float huber = huber_;
    const bool robust = std::isfinite(huber);
    float* weights = scratch_.weights[f].data() + first;
    // The processor's own prefetcher does not keep up with eight fibres read in turns.
    const std::size_t ahead = std::min(first + 2 * block_cells, basis_.cells);
    for (std::size_t cell = first + block_cells; cell < ahead; cell += line_floats)
      hwy::Prefetch(fibre.values + cell);
    auto total = hn::Load(line, total_weights_[f]);
    for (std::size_t cell = 0; cell < count; cell += n) {
      const auto value = hn::LoadU(line, fibre.values + first + cell);
      auto weight = robust ? robustness(line, hn::Sub(value, hn::Load(line, cells_[f] + cell)), huber)
                           : hn::Set(line, 1);
      if (fibre.weights != nullptr) weight = hn::Mul(weight, hn::LoadU(line, fibre.weights + first + cell));
      const auto measured = hn::Eq(value, value);
      hn::Store(hn::IfThenElseZero(measured, hn::Mul(weight, value)), line, cells_[f] + cell);
      weight = hn::IfThenElseZero(measured, weight);
      hn::Store(weight, line, weights + cell);
      total = hn::Add(total, weight);
    }
    hn::Store(total, line, total_weights_[f]);
  }

  // One bit for each of up to 64 cells whose weight is not `usual`.
  HWY_INLINE static std::uint64_t unusual_cells(const float* weights, std::size_t count, float usual) {
    std::uint64_t cells = 0;
    for (std::size_t cell = 0; cell < 64; cell += n) {
      std::uint8_t bits[8] = {};
      hn::StoreMaskBits(line, hn::Ne(hn::Load(line, weights + cell), hn::Set(line, usual)), bits);
      cells |= (bits[0] | std::uint64_t{bits[1]} << 8) << cell;
    }
    return count < 64 ? cells & ((std::uint64_t{1} << count) - 1) : cells;
  }

  // Subtracting most of a sum would lose its digits, so a fibre with under half its weight starts from zero.
  void form_gram(std::size_t f) {
    const float total = hn::GetLane(hn::SumOfLanes(line, hn::Load(line, total_weights_[f])));
    const bool from_full = 2 * total > static_cast<float>(basis_.cells);
    const float usual = from_full ? 1 : 0;
    if (from_full) {
      std::copy_n(basis_.gram, width * width, gram_);
    } else {
      std::fill_n(gram_, width * width, 0.0F);
    }
    const float* weights = scratch_.weights[f].data();
    std::uint16_t cells[segment_cells];
    std::size_t count = 0;
    for (std::size_t first = 0; first < basis_.cells; first += 64) {
      for (auto bits = unusual_cells(weights + first, basis_.cells - first, usual); bits != 0;
           bits &= bits - 1) {
        cells[count++] = first + std::countr_zero(bits);
      }
    }
    for (std::size_t first = 0; first < count; first += batch_entries) {
      correct(cells + first, std::min(batch_entries, count - first), weights, usual);
    }
  }

  void correct(const std::uint16_t* cells, std::size_t count, const float* weights, float usual) {
    const RowTag<width> d;
    const float* rows = basis_.rows;
    for (std::size_t e = 0; e < count; ++e) {
      const float* row = rows + cells[e] * width;
      const auto change = hn::Set(d, weights[cells[e]] - usual);
      for (std::size_t r = 0; r < width; r += hn::Lanes(d)) {
        const auto h = hn::Load(d, row + r);
        hn::Store(h, d, h_ + e * width + r);
        hn::Store(hn::Mul(change, h), d, weighted_h_ + e * width + r);
      }
    }
    add_outer_products<width>(weighted_h_, h_, count, rank_, gram_);
  }

  alignas(line_bytes) float cells_[bundle_fibres][block_cells] = {};
  alignas(line_bytes) float total_weights_[bundle_fibres][line_floats] = {};
  alignas(line_bytes) float sums_[bundle_fibres][width] = {};
  alignas(line_bytes) float h_[batch_entries * width];
  alignas(line_bytes) float weighted_h_[batch_entries * width];
  alignas(line_bytes) float gram_[width * width];
  const Bundle& bundle_;
  const Basis& basis_;
  std::size_t rank_;
  float huber_;
  BundleScratch& scratch_;
};

template <std::size_t width>
void fold_pairs(std::span<const PairSystem> pairs, std::size_t rank, float* system) {
  const RowTag<width> d;
  alignas(line_bytes) float gram[width * width] = {};
  alignas(line_bytes) float sums[width] = {};
  for (const auto [pair_system, other] : pairs) {
    for (std::size_t r = 0; r < rank; ++r) {
      const auto scale = hn::Set(d, other[r]);
      for (std::size_t s = 0; s <= r; s += hn::Lanes(d)) {
        float* at = gram + r * width + s;
        const auto outer = hn::Mul(scale, hn::Load(d, other + s));
        hn::Store(hn::MulAdd(outer, hn::LoadU(d, pair_system + triangle(r) + s), hn::Load(d, at)), d, at);
      }
    }
    for (std::size_t r = 0; r < width; r += hn::Lanes(d)) {
      const auto pair_sums = hn::LoadU(d, pair_system + triangle(rank) + r);
      hn::Store(hn::MulAdd(hn::Load(d, other + r), pair_sums, hn::Load(d, sums + r)), d, sums + r);
    }
  }
  pack_system<width>(gram, sums, rank, system);
}

}  // namespace lacuna::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
