// The sparse kernel. Each warp walks its runs of tiles, and sums G = Σ (√w·h)(√w·h)ᵀ and Σ (√w·x)(√w·h) in
// registers. A *source* gives it each tile's products, and a *sink* takes them.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/equations.hpp"
#include "kernels/cuda/products.cuh"

namespace lacuna::kernels::cuda {

// The 16 × 8 blocks that cover the lower triangle of G, and the right-hand side.
template <int Width>
class TensorSums {
 public:
  __device__ explicit TensorSums(const SparsePass& /*pass*/) {}

  __device__ void add(const Products<Width>& products, std::uint32_t /*tile_number*/) {
    const auto& [h, x] = products;
#pragma unroll
    for (int q = 0; q < quarters; q += 2) {
#pragma unroll
      for (int band = 0; band < bands; ++band) {
        const Pair rows[4] = {h[2 * band][q], h[2 * band + 1][q], h[2 * band][q + 1], h[2 * band + 1][q + 1]};
#pragma unroll
        for (int plane = 0; plane < 2 * band + 2; ++plane)
          mma(gram_[band][plane], rows, h[plane][q], h[plane][q + 1]);
        mma(right_[band], rows, x[q], x[q + 1]);
      }
    }
  }

  // Writes a partial sum, and starts again from zero.
  __device__ void flush(float* partial) {
#pragma unroll
    for (int band = 0; band < bands; ++band) {
#pragma unroll
      for (int cell = 0; cell < 4; ++cell) {
        const int row = 16 * band + 8 * (cell / 2) + group_index();
#pragma unroll
        for (int plane = 0; plane < 2 * band + 2; ++plane) {
          const int column = 8 * plane + 2 * member_index() + cell % 2;
          if (column <= row) partial[triangle(row) + column] = gram_[band][plane][cell];
          gram_[band][plane][cell] = 0;
        }
        if (cell % 2 == 0 && member_index() == 0) partial[triangle(Width) + row] = right_[band][cell];
        right_[band][cell] = 0;
      }
    }
  }

 protected:
  static constexpr int bands = Width / 16;
  float gram_[bands][Width / 8][4] =
      {};  // blocks above the diagonal are never touched, and take no registers
  float right_[bands][4] = {};
};

// One block holds both: G in its upper half, and the right-hand side in each row of its lower half.
template <>
class TensorSums<narrow_width> {
 public:
  __device__ explicit TensorSums(const SparsePass& /*pass*/) {}

  __device__ void add(const Products<narrow_width>& products, std::uint32_t /*tile_number*/) {
    const auto& [h, x] = products;
#pragma unroll
    for (int q = 0; q < quarters; q += 2)
      mma(sums_, {h[0][q], x[q], h[0][q + 1], x[q + 1]}, h[0][q], h[0][q + 1]);
  }

  __device__ void flush(float* partial) {
#pragma unroll
    for (int cell = 0; cell < 2; ++cell) {
      const int column = 2 * member_index() + cell;
      if (column <= group_index()) partial[triangle(group_index()) + column] = sums_[cell];
      if (group_index() == 0) partial[triangle(width_for(narrow_width)) + column] = sums_[2 + cell];
      sums_[cell] = sums_[2 + cell] = 0;
    }
  }

 private:
  float sums_[4] = {};
};

template <int Width>
__device__ float* partial_sum(float* partials, std::size_t number) {
  return partials + number * partial_floats(width_for(Width));
}

inline constexpr std::uint32_t cache_line_bytes = 128;
inline constexpr std::uint32_t prefetch_tiles = warp_lanes * cache_line_bytes / sizeof(Tile);

// Asks for a run's next few tiles, from number `first` on.
__device__ inline void prefetch(const Run& run, std::uint32_t first) {
  const std::uint32_t offset = first * sizeof(Tile) + lane_index() * cache_line_bytes;
  if (offset < run.count * sizeof(Tile)) prefetch_to_l2(reinterpret_cast<const char*>(run.tiles) + offset);
}

// Tiles come to the L2 cache several steps ahead, and to registers one step ahead. If all weights are 1, only
// a run's last tile needs its own, since it may have unused places. Every warp of the block must call this.
// The last sum stays in the sink.
template <int Width, typename Source, typename Sink>
__device__ void walk_runs(const SparsePass& pass, std::uint32_t first, std::uint32_t end, Source& source,
                          Sink& sink) {
  Run run = pass.runs[min(first, max(end, 1U) - 1)];
  prefetch(run, 0);
  typename Source::Cursor cursor(run.tiles);
  auto fetched = cursor.next();
  wait_for_copies<0>();
  __syncthreads();
  const auto take = [&](std::uint32_t tile, auto root_weights) {
    const auto current = fetched;
    fetched = cursor.next();
    sink.add(source.products(current, root_weights, run.tiles_before + tile), run.tiles_before + tile);
  };
  for (std::uint32_t index = first; index < end; ++index) {
    const Run following = pass.runs[min(index + 1, end - 1)];
    source.begin(run);
    const std::uint32_t unweighted = pass.is_weighted ? 0 : run.count - 1;
    Packed<4> root_weights = root_weights_of(run.tiles + unweighted);
    for (std::uint32_t batch = 0; batch < run.count; batch += prefetch_tiles) {
      prefetch(run, batch + prefetch_tiles);
      if (batch + prefetch_tiles >= run.count) prefetch(following, 0);
      const std::uint32_t batch_end = min(batch + prefetch_tiles, run.count);
      std::uint32_t tile = batch;
#pragma unroll 2
      for (; tile < min(batch_end, unweighted); ++tile) take(tile, UnitWeights{});
#pragma unroll 1
      for (; tile < batch_end; ++tile) {
        if (tile + 1 == run.count) cursor = typename Source::Cursor(following.tiles);
        take(tile, root_weights);
        if (tile + 1 < run.count) root_weights = root_weights_of(run.tiles + tile + 1);
      }
    }
    if (run.partial != keep_summing && index + 1 < end)
      sink.flush(partial_sum<Width>(pass.partials, run.partial));
    run = following;
  }
}

// The warps that end in one partial sum add up theirs, each for some of its places. Lane w has warp w's
// number for it.
template <int Width, typename Sink>
__device__ void write_shared_sums(const SparsePass& pass, std::uint32_t partials, Sink& sink, float* room) {
  constexpr int quads = partial_floats(width_for(Width)) / 4;
  const int warp = uniform_warp_index();
  const auto quads_of = [&](float* sums, std::uint32_t number) {
    return reinterpret_cast<float4*>(partial_sum<Width>(sums, number));
  };
  __syncthreads();
  sink.flush(partial_sum<Width>(room, warp));
  __syncthreads();
  const std::uint32_t own = __shfl_sync(all_lanes, partials, warp);
  const unsigned sharing = __ballot_sync(all_lanes, partials == own);
  if (own == keep_summing) return;
  const int place = __popc(sharing & ((1U << warp) - 1));
  for (int quad = place * warp_lanes + lane_index(); quad < quads; quad += __popc(sharing) * warp_lanes) {
    float4 sum{};
#pragma unroll
    for (int other = 0; other < warps_per_block(Width); ++other) {
      sum = sum + ((sharing >> other & 1U) != 0 ? quads_of(room, other)[quad] : float4{});
    }
    quads_of(pass.partials, own)[quad] = sum;
  }
}

template <int Width, typename Source, typename Sink>
__global__ void __launch_bounds__(warps_per_block(Width) * warp_lanes, 1)
    sparse_pass(const __grid_constant__ SparsePass pass) {
  constexpr int warps = warps_per_block(Width);
  extern __shared__ uint4 cache[];
  // Lane w reads where warp w's runs lie.
  const std::uint32_t* starts = pass.warp_starts + blockIdx.x * warps;
  const std::uint32_t first = starts[min(lane_index(), warps)];
  const std::uint32_t end = starts[min(lane_index() + 1, warps)];
  await_earlier_kernel();
  const auto start_cycle = static_cast<std::uint32_t>(clock());
  Source source(pass, cache);
  commit_copies();
  Sink sink(pass);
  const std::uint32_t last_partials = first < end ? pass.runs[end - 1].partial : keep_summing;
  const auto own = [](std::uint32_t by_lane) {
    return __shfl_sync(all_lanes, by_lane, uniform_warp_index());
  };
  walk_runs<Width>(pass, own(first), own(end), source, sink);
  if (pass.block_cycles != nullptr && lane_index() == 0) {
    atomicMax(&pass.block_cycles[blockIdx.x], static_cast<std::uint32_t>(clock()) - start_cycle);
  }
  if (pass.shares_last_sums) {
    write_shared_sums<Width>(pass, last_partials, sink, reinterpret_cast<float*>(cache));
  } else if (const std::uint32_t partial = own(last_partials); partial != keep_summing) {
    sink.flush(partial_sum<Width>(pass.partials, partial));
  }
}

template <int Width, typename Source, typename Sink>
void launch_pass(const Device& device, const SparsePass& pass) {
  constexpr std::size_t sum_bytes = sizeof(float) * warps_per_block(Width) * partial_floats(width_for(Width));
  const std::size_t shared_bytes = std::max(pass.cached.bytes, pass.shares_last_sums ? sum_bytes : 0);
  launch(device, sparse_pass<Width, Source, Sink>,
         {dim3(pass.blocks), warps_per_block(Width) * warp_lanes, shared_bytes, true}, pass);
}

template <int Width, bool Robust, typename Sink>
void launch_implicit(const Device& device, const SparsePass& pass) {
  const auto [first, second, bytes] = pass.cached;
  if (first && second)
    return launch_pass<Width, ImplicitProducts<Width, true, true, Robust>, Sink>(device, pass);
  if (first) return launch_pass<Width, ImplicitProducts<Width, true, false, Robust>, Sink>(device, pass);
  if (second) return launch_pass<Width, ImplicitProducts<Width, false, true, Robust>, Sink>(device, pass);
  return launch_pass<Width, ImplicitProducts<Width, false, false, Robust>, Sink>(device, pass);
}

}  // namespace lacuna::kernels::cuda
