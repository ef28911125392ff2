// A block takes one pair, or one triplet, of tiles of 64 series; a thread takes one row of 64 bits.
//
// Both results are symmetric, so only the tiles in descending order are worked on. `Blocks` says which blocks
// are launched, and gives each its place: its find_place is false for a block that has no work.
#pragma once

#include "kernels/block_map.hpp"
#include "kernels/correlation.hpp"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/stopwatch.hpp"

namespace lacuna::kernels::cuda::correlation {

using Word = std::uint64_t;
inline constexpr unsigned side = Links::tile_side;
inline constexpr unsigned triangle_sides = 3;

// Each shared array has a row for every thread, which writes it. Then all lanes read one row at a time.
template <typename Element>
constexpr bool is_free_of_conflicts() {
  constexpr banks::Pattern own_row{.access_bytes = sizeof(Element)};
  constexpr banks::Pattern one_row{.access_bytes = sizeof(Element), .row_step = 0};
  constexpr banks::Layout layout = banks::padded(1, own_row);
  return layout.row_stride == 1 && banks::ways(layout, own_row) == 1 && banks::ways(layout, one_row) == 1;
}
static_assert(sizeof(int4) == sizeof(Profile) && is_free_of_conflicts<int4>() &&
              is_free_of_conflicts<Word>());

// Links::words on the device.
struct Matrix {
  Word* words;
  unsigned tiles;

  __device__ Word* tile(unsigned row, unsigned column) const {
    return words + (std::size_t{column} * tiles + row) * side;
  }
};

// Across a warp, each lane holding a row of 32 × 32 bits: swaps the off-diagonal quarters of ever smaller
// squares.
__device__ inline std::uint32_t transposed(std::uint32_t row) {
  std::uint32_t mask = 0xFFFFU;
#pragma unroll
  for (int half = warp_lanes / 2; half > 0; half /= 2, mask ^= mask << half) {
    const std::uint32_t other = __shfl_xor_sync(all_lanes, row, half);
    row = (lane_index() & half) == 0 ? (row & mask) | (other & mask) << half
                                     : (row & ~mask) | (other >> half & mask);
  }
  return row;
}

// Writes the mirror image of the tile of which each thread holds a row.
__device__ inline void store_image(Matrix links, TrianglePlace place, Word row) {
  if (place.row == place.column) return;
  auto* halves = reinterpret_cast<std::uint32_t*>(links.tile(place.column, place.row)) + warp_index();
  halves[2 * lane_index()] = transposed(static_cast<std::uint32_t>(row));
  halves[2 * (lane_index() + warp_lanes)] = transposed(static_cast<std::uint32_t>(row >> 32U));
}

template <typename Blocks>
__global__ void correlate_pairs(const int4* profiles, int least, Matrix links) {
  TrianglePlace place;
  if (!Blocks::find_place(place)) return;
  __shared__ int4 columns[side];
  columns[threadIdx.x] = profiles[place.column * side + threadIdx.x];
  const int4 own = profiles[place.row * side + threadIdx.x];
  __syncthreads();
  Word row = 0;
#pragma unroll
  for (unsigned column = 0; column < side; ++column) {
    const int4 other = columns[column];
    const int product =
        __dp4a(own.x, other.x, __dp4a(own.y, other.y, __dp4a(own.z, other.z, __dp4a(own.w, other.w, 0))));
    if (product >= least) row |= Word{1} << column;
  }
  if (place.row == place.column) row &= ~(Word{1} << threadIdx.x);
  links.tile(place.row, place.column)[threadIdx.x] = row;
  store_image(links, place, row);
}

// 64 threads for each side of the triangles: the links from one tile to another that the third confirms.
template <typename Blocks>
__global__ void confirm_triplets(Matrix links, Matrix kept) {
  TetrahedronPlace place;
  if (!Blocks::find_place(place)) return;
  const unsigned part = threadIdx.x / side;
  const unsigned row = threadIdx.x % side;
  const unsigned from = part == 2 ? place.row : place.layer;
  const unsigned to = part == 0 ? place.row : place.column;
  const unsigned via = place.layer + place.row + place.column - from - to;
  __shared__ Word onward[triangle_sides][side];
  onward[part][row] = links.tile(via, to)[row];
  const Word outward = links.tile(from, via)[row];
  Word* result = kept.tile(from, to) + row;
  // Other blocks add bits meanwhile. One that is missed here is only found again.
  const Word doubtful = links.tile(from, to)[row] & ~*static_cast<volatile Word*>(result);
  __syncthreads();
  if (doubtful == 0 || outward == 0) return;
  Word reached = 0;
#pragma unroll
  for (unsigned middle = 0; middle < side; ++middle) {
    if ((outward >> middle & 1U) != 0) reached |= onward[part][middle];
  }
  if ((reached & doubtful) != 0) atomicOr(reinterpret_cast<unsigned long long*>(result), reached & doubtful);
}

template <typename Blocks>
__global__ void mirror(Matrix links) {
  TrianglePlace place;
  if (Blocks::find_place(place)) store_image(links, place, links.tile(place.row, place.column)[threadIdx.x]);
}

template <typename Blocks>
class CudaCorrelator final : public Correlator {
 public:
  Links correlate(std::span<const Profile> profiles, float least_correlation) override {
    const int least = least_product(least_correlation);
    Links links(profiles.size());
    const auto tiles = static_cast<unsigned>(links.tiles());
    Buffer<Profile> padded(device_, links.tiles() * side);
    padded.zero();
    padded.upload(profiles);
    const Buffer<Word> words(device_, links.words.size());
    stopwatch_.start();
    launch(device_, correlate_pairs<Blocks>, triangle(tiles), reinterpret_cast<const int4*>(padded.data()),
           least, {words.data(), tiles});
    stopwatch_.stop();
    links.words = words.download();
    return links;
  }

  Links confirm(const Links& links) override {
    Links kept(links.size());
    const auto tiles = static_cast<unsigned>(links.tiles());
    const Buffer<Word> given(device_, links.words);
    Buffer<Word> words(device_, links.words.size());
    words.zero();
    stopwatch_.start();
    launch(device_, confirm_triplets<Blocks>, tetrahedron(tiles), {given.data(), tiles},
           {words.data(), tiles});
    launch(device_, mirror<Blocks>, triangle(tiles), {words.data(), tiles});
    stopwatch_.stop();
    kept.words = words.download();
    return kept;
  }

  double working_seconds() const override {
    device_.wait();
    return stopwatch_.seconds();
  }

 private:
  static Grid triangle(unsigned tiles) { return {Blocks::for_pairs(tiles), side}; }
  static Grid tetrahedron(unsigned tiles) { return {Blocks::for_triplets(tiles), triangle_sides * side}; }

  Device device_;
  Stopwatch stopwatch_{device_};
};

}  // namespace lacuna::kernels::cuda::correlation
