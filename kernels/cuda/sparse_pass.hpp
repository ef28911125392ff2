// One pass over the sparse tensor, which forms one factor's normal equations.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/factor.hpp"
#include "kernels/cuda/plan.hpp"

namespace lacuna::kernels::cuda {

// As many as the registers allow. One block fills a multiprocessor, so that all its warps share one cache.
constexpr int warps_per_block(int width) {
  return width <= 32 ? 16 : 8;
}

// Which of the other two factors each block copies to shared memory. The rest is read through the L1 cache.
struct Cached {
  bool first = false;
  bool second = false;
  std::size_t bytes = 0;
};

struct SparsePass {
  const Run* runs;
  const std::uint32_t* warp_starts;
  std::uint32_t blocks;
  FactorView own;
  FactorView first;
  FactorView second;
  int width;
  Cached cached;
  bool shares_last_sums;  // as the plan does; they are added up in the cache's place
  float root_huber;       // infinite for none
  bool is_weighted;
  float* partials;
  std::uint32_t* block_cycles;  // null, or zeros that become each block's time
  std::size_t tiles;            // in all the runs
  void* stored_products;        // for an ablation to set
};

void run_pass(const Device& device, const SparsePass& pass);

}  // namespace lacuna::kernels::cuda
