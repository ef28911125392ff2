// From a tile of entries to the tensor cores' operands, in registers: √w·h and √w·x, where h is the
// element-wise product of two factor rows. Both sides of Σ w·h·hᵀ use the same rounded √w·h, so the sum is
// positive semidefinite.
#pragma once

#include <cstdint>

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

// What a lane needs of a tile. The compiler drops the keys that a kernel does not use.
struct TileShare {
  std::uint32_t key;  // of entry number `lane`
  Packed<4> member_keys[2];
  Packed<4> values;
  Packed<4> root_weights;

  __device__ explicit TileShare(const Tile* tile)
      : key(__ldcs(&tile->keys[place_in_tile(lane_index())])),
        member_keys{stream_words(&tile->keys[8 * member_index()]),
                    stream_words(&tile->keys[8 * member_index() + 4])},
        values(stream_words(&tile->values[8 * member_index()])),
        root_weights(stream_words(&tile->root_weights[8 * member_index()])) {}
};

// Gathers a factor's rows for a tile. `row_of` turns a key into a row.
template <int Width, bool Shared>
class Rows;

template <int Width>
class Rows<Width, true> {
 public:
  // Takes its room from `cache`, and starts to fill it.
  __device__ Rows(const FactorView& factor, uint4*& cache)
      : address_(shared_address(cache)), plane_bytes_((factor.rows + 1) * sizeof(uint4)) {
    const unsigned size = (factor.rows + 1) * (Width / 8);
    for (unsigned index = threadIdx.x; index < size; index += blockDim.x) {
      copy_async(cache + index, reinterpret_cast<const uint4*>(factor.planes) + index);
    }
    cache += size;
  }

  // Eight rows that differ modulo 8 are free of conflicts; bank_order.hpp arranges for them to.
  template <typename RowOf>
  __device__ void gather(Pair (&rows)[Width / 8][quarters], const TileShare& tile, RowOf row_of) const {
    static_assert(banks::stride_ways(sizeof(uint4), 1) == 1);
    const std::uint32_t address = address_ + row_of(tile.key) * sizeof(uint4);
#pragma unroll
    for (int plane = 0; plane < Width / 8; ++plane)
      load_transposed(rows[plane], address + plane * plane_bytes_);
  }

 private:
  std::uint32_t address_;
  std::uint32_t plane_bytes_;
};

template <int Width>
class Rows<Width, false> {
 public:
  __device__ Rows(const FactorView& factor, uint4*& /*cache*/)
      : shares_(reinterpret_cast<const Share*>(factor.interleaved) + group_index()) {}

  template <typename RowOf>
  __device__ void gather(Pair (&rows)[Width / 8][quarters], const TileShare& tile, RowOf row_of) const {
#pragma unroll
    for (int quarter = 0; quarter < quarters; ++quarter) {
      const std::uint32_t* keys = &tile.member_keys[quarter / 2].at[quarter % 2 * 2];
      const Share even = shares_[std::size_t{row_of(keys[0])} * 8];
      const Share odd = shares_[std::size_t{row_of(keys[1])} * 8];
#pragma unroll
      for (int word = 0; word < Width / 16; ++word) {
        rows[2 * word][quarter] = low_halves(even.at[word], odd.at[word]);
        rows[2 * word + 1][quarter] = high_halves(even.at[word], odd.at[word]);
      }
    }
  }

 private:
  using Share = Packed<Width / 16>;
  const Share* shares_;
};

// Multiplies √w by the root of Huber's weight. Each lane sums its own columns of a·h. The tensor cores add up
// the eight groups' sums, which would otherwise take shuffles: a product with the identity transposes them,
// and one with rows of −1 subtracts them from x.
template <int Width>
__device__ void reweight(Packed<4>& root_weights, const Products<Width>& plain, const Pair (&own)[Width / 8],
                         float root_huber) {
  const int offset = group_index() - 2 * member_index();
  const Pair diagonal = to_pair(offset == 0 ? 1 : 0, offset == 1 ? 1 : 0);
  const Pair minus_ones = to_pair(-1, -1);
#pragma unroll
  for (int quarter = 0; quarter < quarters; quarter += 2) {
    Pair sums[2] = {};
#pragma unroll
    for (int plane = 0; plane < Width / 8; ++plane) {
      sums[0] = multiply_add(own[plane], plain.h[plane][quarter], sums[0]);
      sums[1] = multiply_add(own[plane], plain.h[plane][quarter + 1], sums[1]);
    }
    Pair transposed[2] = {};
    mma(transposed, {diagonal, 0, 0, diagonal}, sums[0], sums[1]);
    Pair residuals[2] = {plain.x[quarter], plain.x[quarter + 1]};
    mma(residuals, {minus_ones, 0, 0, minus_ones}, transposed[0], transposed[1]);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float2 residual = to_floats(residuals[half]);
      Pair& root_weight = root_weights.at[quarter + half];
      root_weight = multiply(root_weight, to_pair(huber_root_weight(residual.x, root_huber),
                                                  huber_root_weight(residual.y, root_huber)));
    }
  }
}

// The source of products that stores none of them. Every thread of the block must construct it.
template <int Width, bool FirstShared, bool SecondShared, bool Robust>
class ImplicitProducts {
 public:
  using Fetched = TileShare;

  __device__ ImplicitProducts(const SparsePass& pass, uint4* cache)
      : pass_(pass), first_(pass.first, cache), second_(pass.second, cache) {
    commit_copies();
    wait_for_copies<0>();
    __syncthreads();
  }

  __device__ void begin(const Run& run) {
    shift_ = run.shift;
    if constexpr (Robust) {
#pragma unroll
      for (int plane = 0; plane < Width / 8; ++plane) {
        const int column = 8 * plane + group_index();
        const float scale = pass_.first.scales[column] * pass_.second.scales[column];
        const float value = fit_half(pass_.own.values[std::size_t{run.row} * Width + column] * scale);
        own_[plane] = to_pair(value, value);
      }
    }
  }

  __device__ Products<Width> products(const TileShare& tile, std::uint32_t /*tile_number*/) const {
    Products<Width> products;
    Pair second[Width / 8][quarters];
    first_.gather(products.h, tile, [](std::uint32_t key) { return first_index(key); });
    second_.gather(second, tile,
                   [&](std::uint32_t key) { return min(second_index(key) + shift_, pass_.second.rows); });
#pragma unroll
    for (int quarter = 0; quarter < quarters; ++quarter) {
      products.x[quarter] = tile.values.at[quarter];
#pragma unroll
      for (int plane = 0; plane < Width / 8; ++plane) {
        products.h[plane][quarter] = multiply(products.h[plane][quarter], second[plane][quarter]);
      }
    }

    Packed<4> root_weights = tile.root_weights;
    if constexpr (Robust) reweight(root_weights, products, own_, pass_.root_huber);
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
  std::uint32_t shift_ = 0;
  Pair own_[Width / 8] = {};  // the row being updated, in the scale of h
};

}  // namespace lacuna::kernels::cuda
