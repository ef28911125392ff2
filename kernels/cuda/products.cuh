// From a tile of entries to the tensor cores' operands, in registers: √w·h and √w·x, where h is the
// element-wise product of two factor rows. Both sides of Σ w·h·hᵀ use the same rounded √w·h, so the sum is
// positive semidefinite.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/sparse_pass.hpp"

namespace lacuna::kernels::cuda {

// A tile has four *quarters* of eight entries. Lane (g, m) holds entries 2m and 2m + 1 of each, and of those
// the column g of each *plane* of eight columns.
inline constexpr int quarters = 4;

template <int Width>
struct Products {
  Pair h[Width / 8][quarters];
  Pair x[quarters];
};

template <int Words>
struct alignas(Words < 4 ? 4 * Words : 16) Packed {
  std::uint32_t at[Words];
};

// Entries are read once, and should not push factor rows out of the caches.
__device__ inline Packed<4> stream_words(const void* global) {
  const uint4 words = __ldcs(static_cast<const uint4*>(global));
  return {{words.x, words.y, words.z, words.w}};
}

// Factor rows are read again, so the L1 cache should give them up last.
template <int Words>
__device__ Packed<Words> load_lasting(const Packed<Words>* global) {
  if constexpr (Words < 4) {
    return *global;
  } else {
    Packed<4> words;
    asm("ld.global.nc.L1::evict_last.v4.u32 {%0,%1,%2,%3}, [%4];"
        : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
        : "l"(global));
    return words;
  }
}

// What a lane needs of a tile.
struct TileShare {
  std::uint32_t key;  // of entry number `lane`
  Packed<4> values;
};

__device__ inline Packed<4> root_weights_of(const Tile* tile) {
  return stream_words(&tile->root_weights[8 * member_index()]);
}

// In place of root weights that are all 1.
struct UnitWeights {
  __device__ explicit operator Packed<4>() const {
    const Pair ones = to_pair(1, 1);
    return {{ones, ones, ones, ones}};
  }
};

// The lane's own key, and its group's key in each quarter.
struct Keys {
  std::uint32_t own;
  std::uint32_t of_group[quarters];
};

// A lane's place in a run of tiles. Stepping pointers is cheaper than working them out for each tile.
class TileCursor {
 public:
  __device__ explicit TileCursor(const Tile* tile)
      : key_(&tile->keys[place_in_tile(lane_index())]), values_(&tile->values[8 * member_index()]) {}

  __device__ TileShare next() {
    const TileShare share{__ldcs(key_), stream_words(values_)};
    key_ += sizeof(Tile) / sizeof(*key_);
    values_ += sizeof(Tile) / sizeof(*values_);
    return share;
  }

 private:
  const std::uint32_t* key_;
  const std::uint16_t* values_;
};

// D = I·B moves an 8 × 8 matrix from the layout of B to that of D, which transposes it.
class Transposer {
 public:
  __device__ Transposer() {
    const int offset = group_index() - 2 * member_index();
    const Pair diagonal = to_pair(offset == 0 ? 1 : 0, offset == 1 ? 1 : 0);
    identity_[0] = opaque(diagonal);
    identity_[1] = identity_[0] - diagonal;
    identity_[2] = opaque(identity_[1]);
    identity_[3] = opaque(identity_[0]);
  }

  __device__ void transpose(Pair& first, Pair& second) const {
    Pair transposed[2] = {};
    mma(transposed, identity_, first, second);
    first = transposed[0];
    second = transposed[1];
  }

  // Neighbouring planes go together where there are any, since a load leaves them in neighbouring registers.
  template <int Planes>
  __device__ void transpose(Pair (&rows)[Planes][quarters]) const {
#pragma unroll
    for (int at = 0; at < Planes * quarters; at += 2)
      transpose(rows[at % Planes][at / Planes], rows[(at + 1) % Planes][(at + 1) / Planes]);
  }

 private:
  Pair identity_[4];  // in four registers of its own, or it would be put together for every product
};

// Gathers a factor's rows for a tile. `row_of` turns a key into a row. From shared memory they come as the
// tensor cores want them. From global memory they come transposed, a group to an entry, since a load costs a
// cycle for each cache line that each of its quarter-warps touches.
template <int Width, bool Shared>
class Rows;

template <int Width>
class Rows<Width, true> {
 public:
  // Takes its room from `cache`, and starts to fill it.
  __device__ Rows(const FactorView& factor, uint4*& cache) : address_(shared_address(cache)) {
    const unsigned size = factor.copy_rows() * (Width / 8);
    for (unsigned index = threadIdx.x; index < size; index += blockDim.x) {
      const unsigned source = index / Width * width_for(Width) + index % Width;
      copy_async(cache + index, reinterpret_cast<const uint4*>(factor.planes) + source);
    }
    cache += size;
  }

  // Eight rows that differ modulo 8 are free of conflicts; bank_order.hpp arranges for them to.
  template <typename RowOf>
  __device__ void gather(Pair (&rows)[Width / 8][quarters], const Keys& keys, RowOf row_of) const {
    static_assert(banks::stride_ways(row_bytes, 1) == 1);
    const std::uint32_t row = row_of(keys.own);
    const std::uint32_t address = address_ + (row + (row & ~7U) * (Width / 8 - 1)) * row_bytes;
#pragma unroll
    for (int plane = 0; plane < Width / 8; ++plane) {
      load_transposed(rows[plane], address + plane * 8 * row_bytes);
    }
  }

 private:
  static constexpr std::uint32_t row_bytes = sizeof(uint4);  // in one plane
  std::uint32_t address_;
};

template <int Width>
class Rows<Width, false> {
 public:
  __device__ Rows(const FactorView& factor, uint4*& /*cache*/)
      : address_(opaque(reinterpret_cast<std::uintptr_t>(factor.interleaved) +
                        member_index() * (width_for(Width) / Width) * sizeof(Share))) {}

  template <typename RowOf>
  __device__ void gather(Pair (&rows)[Width / 8][quarters], const Keys& keys, RowOf row_of) const {
#pragma unroll
    for (int quarter = 0; quarter < quarters; ++quarter) {
      const std::uintptr_t row = address_ + std::uintptr_t{row_of(keys.of_group[quarter])} * row_bytes;
      const auto* shares = static_cast<const Share*>(__cvta_global_to_generic(row));
#pragma unroll
      for (int plane = 0; plane < Width / 8; plane += share_planes) {
        const Share share = load_lasting(shares + plane);
#pragma unroll
        for (int word = 0; word < share_planes; ++word) rows[plane + word][quarter] = share.at[word];
      }
    }
  }

 private:
  static constexpr int share_planes = std::min(Width / 8, 4);
  using Share = Packed<share_planes>;
  static constexpr std::uint32_t row_bytes = width_for(Width) * sizeof(std::uint16_t);
  std::uintptr_t address_;  // of the lane's share of the first row
};

// Multiplies √w by the root of Huber's weight. Each lane sums its own columns of a·h. The tensor cores add up
// the eight groups' sums, which would otherwise take shuffles: once they are transposed, a product with rows
// of −1 subtracts them from x.
template <int Width>
__device__ void reweight(Packed<4>& root_weights, const Products<Width>& plain, const Pair (&own)[Width / 8],
                         float root_huber, const Transposer& transposer) {
  const Pair minus_ones = to_pair(-1, -1);
#pragma unroll
  for (int quarter = 0; quarter < quarters; quarter += 2) {
    Pair sums[2] = {};
#pragma unroll
    for (int plane = 0; plane < Width / 8; ++plane) {
      sums[0] = multiply_add(own[plane], plain.h[plane][quarter], sums[0]);
      sums[1] = multiply_add(own[plane], plain.h[plane][quarter + 1], sums[1]);
    }
    transposer.transpose(sums[0], sums[1]);
    Pair residuals[2] = {plain.x[quarter], plain.x[quarter + 1]};
    mma(residuals, {minus_ones, 0, 0, minus_ones}, sums[0], sums[1]);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float2 residual = to_floats(residuals[half]);
      Pair& root_weight = root_weights.at[quarter + half];
      root_weight = multiply(root_weight, to_pair(huber_root_weight(residual.x, root_huber),
                                                  huber_root_weight(residual.y, root_huber)));
    }
  }
}

// The source of products that stores none of them. Every thread of the block must construct it, and then
// wait for the block's copies.
template <int Width, bool FirstShared, bool SecondShared, bool Robust>
class ImplicitProducts {
 public:
  using Cursor = TileCursor;

  __device__ ImplicitProducts(const SparsePass& pass, uint4* cache)
      : pass_(pass), first_(pass.first, cache), second_(pass.second, cache) {}

  __device__ void begin(const Run& run) {
    shift_ = run.shift;
    if constexpr (Robust) {
#pragma unroll
      for (int plane = 0; plane < Width / 8; ++plane) {
        const int column = 8 * plane + group_index();
        const float scale = pass_.first.scales[column] * pass_.second.scales[column];
        const float value =
            fit_half(pass_.own.values[std::size_t{run.row} * width_for(Width) + column] * scale);
        own_[plane] = to_pair(value, value);
      }
    }
  }

  template <typename Weights>
  __device__ Products<Width> products(const TileShare& tile, Weights given,
                                      std::uint32_t /*tile_number*/) const {
    Keys keys{tile.key, {}};
    if constexpr (!FirstShared || !SecondShared) {
#pragma unroll
      for (int q = 0; q < quarters; ++q)
        keys.of_group[q] = __shfl_sync(all_lanes, tile.key, 8 * q + group_index());
    }
    Products<Width> products;
    Pair second[Width / 8][quarters];
    first_.gather(products.h, keys, [](std::uint32_t key) { return first_index(key); });
    second_.gather(second, keys,
                   [&](std::uint32_t key) { return min(second_index(key) + shift_, pass_.second.rows); });
    if constexpr (!FirstShared && SecondShared) transposer_.transpose(products.h);
    if constexpr (FirstShared && !SecondShared) transposer_.transpose(second);
#pragma unroll
    for (int quarter = 0; quarter < quarters; ++quarter) {
      products.x[quarter] = tile.values.at[quarter];
#pragma unroll
      for (int plane = 0; plane < Width / 8; ++plane) {
        products.h[plane][quarter] = multiply(products.h[plane][quarter], second[plane][quarter]);
      }
    }

    if constexpr (!FirstShared && !SecondShared) transposer_.transpose(products.h);

    if constexpr (!Robust && std::is_same_v<Weights, UnitWeights>) return products;
    auto root_weights = static_cast<Packed<4>>(given);
    if constexpr (Robust) reweight(root_weights, products, own_, pass_.root_huber, transposer_);
#pragma unroll
    for (int quarter = 0; quarter < quarters; ++quarter) {
      products.x[quarter] = multiply(products.x[quarter], root_weights.at[quarter]);
#pragma unroll
      for (auto& plane : products.h) plane[quarter] = multiply(plane[quarter], root_weights.at[quarter]);
    }
    return products;
  }

 private:
  const SparsePass& pass_;
  Rows<Width, FirstShared> first_;
  Rows<Width, SecondShared> second_;
  Transposer transposer_;
  std::uint32_t shift_ = 0;
  Pair own_[Width / 8] = {};  // the row being updated, in the scale of h
};

}  // namespace lacuna::kernels::cuda
