#include "kernels/cuda/ablations/bank_probe.hpp"

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "kernels/cuda/launch.cuh"

namespace lacuna::kernels::cuda {
namespace {

// Enough warps that the banks, and not latency, set the pace.
constexpr int warps = 32;
constexpr int loads = 4096;
constexpr int probe_bytes = 32 * 1024;

template <int Bytes>
__device__ std::uint32_t load(std::uint32_t address) {
  uint4 words{};
  if constexpr (Bytes == 4) {
    asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(words.x) : "r"(address));
  } else if constexpr (Bytes == 8) {
    asm volatile("ld.volatile.shared.v2.u32 {%0,%1}, [%2];" : "=r"(words.x), "=r"(words.y) : "r"(address));
  } else {
    asm volatile("ld.volatile.shared.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(address));
  }
  return words.x ^ words.y ^ words.z ^ words.w;
}

template <int Bytes>
__global__ void __launch_bounds__(warps* warp_lanes) time_loads(const int* elements, std::int64_t* cycles) {
  __shared__ alignas(128) std::uint32_t memory[probe_bytes / 4];
  for (unsigned word = threadIdx.x; word < probe_bytes / 4; word += blockDim.x) memory[word] = word;
  const auto address =
      static_cast<std::uint32_t>(__cvta_generic_to_shared(memory)) + elements[lane_index()] * Bytes;
  __syncthreads();
  const std::int64_t start = clock64();
  std::uint32_t sum = 0;
#pragma unroll 8
  for (int step = 0; step < loads; ++step) sum ^= load<Bytes>(address);
  // An even number of equal words cancels; waiting on the sum waits for every load.
  const int uneven = __syncthreads_or(static_cast<int>(sum));
  if (threadIdx.x == 0) *cycles = clock64() - start + uneven;
}

}  // namespace

double cycles_per_load(int access_bytes, const std::array<int, warp_lanes>& elements) {
  const auto kernel = access_bytes == 4 ? time_loads<4> : access_bytes == 8 ? time_loads<8> : time_loads<16>;
  const bool known_width = access_bytes == 4 || access_bytes == 8 || access_bytes == 16;
  if (!known_width || std::ranges::min(elements) < 0 ||
      std::ranges::max(elements) >= probe_bytes / access_bytes) {
    throw std::invalid_argument("the probe takes accesses of 4, 8 or 16 bytes within 32 KiB");
  }
  const Device device;
  const Buffer<std::int64_t> cycles(device, 1);
  launch(device, kernel, {dim3(1), warps * warp_lanes}, Buffer<int>(device, elements).data(), cycles.data());
  return static_cast<double>(cycles.download().front()) / (warps * loads);
}

}  // namespace lacuna::kernels::cuda
