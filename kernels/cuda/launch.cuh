// Launching kernels, and finding one's place in them.
#pragma once

#include <cstddef>

#include "kernels/banks.hpp"
#include "kernels/cuda/device.hpp"

namespace lacuna::kernels::cuda {

using banks::warp_lanes;
inline constexpr unsigned all_lanes = 0xFFFFFFFFU;

struct Grid {
  dim3 blocks;
  unsigned threads = 0;
  std::size_t shared_bytes = 0;  // dynamic
  bool starts_early = false;     // only for a kernel that begins with await_earlier_kernel()
};

inline constexpr unsigned grid_threads = 256;

// One thread for each of `count` things.
inline Grid grid_over(std::size_t count) {
  return {.blocks = dim3(static_cast<unsigned>(divide_up(count, grid_threads))), .threads = grid_threads};
}

// Queues the kernel on the device's stream, unless the grid is empty. Throws DeviceError if it cannot start.
template <typename... Parameters>
void launch(const Device& device, void (*kernel)(Parameters...), Grid grid,
            std::type_identity_t<Parameters>... arguments) {
  constexpr std::size_t plain_shared_bytes = std::size_t{48} * 1024;
  if (grid.blocks.x == 0 || grid.blocks.y == 0) return;
  const auto* function = reinterpret_cast<const void*>(kernel);
  if (grid.shared_bytes > plain_shared_bytes) device.allow_large_shared_memory(function);
  void* pointers[] = {static_cast<void*>(&arguments)...};
  // A kernel that was compiled for an older card does not wait.
  constexpr int first_waiting_version = 90;
  cudaFuncAttributes compiled{};
  if (grid.starts_early) check(cudaFuncGetAttributes(&compiled, function), "launching a kernel");
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid.blocks,
                                  dim3(grid.threads),
                                  grid.shared_bytes,
                                  device.stream(),
                                  &early,
                                  compiled.ptxVersion >= first_waiting_version ? 1U : 0U};
  check(cudaLaunchKernelExC(&config, function, pointers), "launching a kernel");
}

// From compute capability 9.0, a kernel can be put on the card while the one before it still runs. This waits
// for that one to end, and then lets the next one come.
__device__ inline void await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ inline float4 operator+(float4 left, float4 right) {
  return {left.x + right.x, left.y + right.y, left.z + right.z, left.w + right.w};
}

__device__ inline float4 operator*(float4 left, float4 right) {
  return {left.x * right.x, left.y * right.y, left.z * right.z, left.w * right.w};
}

__device__ inline std::size_t thread_index() {
  return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline int lane_index() {
  return static_cast<int>(threadIdx.x % warp_lanes);
}

__device__ inline int warp_index() {
  return static_cast<int>(threadIdx.x / warp_lanes);
}

// The same, in a form from which the compiler can tell that a branch on it does not split the warp.
__device__ inline int uniform_warp_index() {
  return __shfl_sync(all_lanes, warp_index(), 0);
}

}  // namespace lacuna::kernels::cuda
