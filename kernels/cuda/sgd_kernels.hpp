// The kernels of descent/block_sgd.hpp's epoch. Widths are 16, 32 or 64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/cuda/device.hpp"
#include "kernels/descent/block_sgd.hpp"

namespace lacuna::kernels::cuda::sgd {

// P or C, in device memory.
struct Side {
  float* rows = nullptr;
  const float* masses = nullptr;
  float* powers = nullptr;
  std::uint32_t count = 0;
};

struct Matrix {
  std::uint32_t width = 0;
  Side pairs;
  Side bins;
};

// An entry for lock-free SGD.
struct alignas(16) Cell {
  std::uint32_t pair = 0;
  std::uint32_t bin = 0;
  float value = 0;
  float weight = 0;
};

// Part 1.
void find_powers(const Device& device, const Matrix& matrix);

// Part 2, either way.
void run_stages(const Device& device, const Matrix& matrix, descent::GridShape shape,
                const descent::Slot* slots, const std::size_t* starts, float huber);
void run_lock_free(const Device& device, const Matrix& matrix, std::span<const Cell> cells,
                   std::size_t concurrent_updates, float huber);

// Part 3. `anchors` is scratch memory of the size of C.
void penalise(const Device& device, const Matrix& matrix, const SweepOptions& options, float* anchors);

}  // namespace lacuna::kernels::cuda::sgd
