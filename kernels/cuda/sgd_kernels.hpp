// The kernels of descent/block_sgd.hpp's epoch. Widths are 16, 32 or 64.
#pragma once

#include <cstddef>
#include <cstdint>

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

// Part 1.
void find_powers(const Device& device, const Matrix& matrix);

// Part 2.
void run_stages(const Device& device, const Matrix& matrix, descent::GridShape shape,
                const descent::Slot* slots, const std::size_t* starts, float huber);

// Part 3. `anchors` is scratch memory of the size of C.
void penalise(const Device& device, const Matrix& matrix, const SweepOptions& options, float* anchors);

}  // namespace lacuna::kernels::cuda::sgd
