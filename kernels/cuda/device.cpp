#include "kernels/cuda/device.hpp"

#include <cstdint>
#include <limits>
#include <string>

#include "kernels/cuda/backend.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels::cuda {
namespace {

constexpr int oldest_major_version = 8;

int attribute(cudaDeviceAttr name) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, 0), "describing itself");
  return value;
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  // The runtime would otherwise blame this error on the thread's next launch too.
  cudaGetLastError();
  throw DeviceError(std::string("the GPU failed while ") + doing + ": " + cudaGetErrorString(status));
}

GpuStatus probe_gpu() {
  cudaDeviceProp card{};
  const cudaError_t status = cudaGetDeviceProperties(&card, 0);
  if (status != cudaSuccess) {
    cudaGetLastError();
    return {.description = status == cudaErrorInsufficientDriver
                               ? "there is no NVIDIA driver, or it is too old for this build's CUDA"
                               : cudaGetErrorString(status)};
  }
  const std::string name = card.name;
  if (card.major < oldest_major_version)
    return {.description = name + " is older than compute capability 8.0"};
  if (card.memoryPoolsSupported == 0) return {.description = name + " has no stream-ordered memory pools"};
  return {.usable = true, .description = name};
}

void start_gpu() {
  cudaInitDevice(0, 0, 0);
}

Device::Device()
    : multiprocessors_(attribute(cudaDevAttrMultiProcessorCount)),
      shared_bytes_per_block_(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)),
      has_wgmma_(attribute(cudaDevAttrComputeCapabilityMajor) == 9 &&
                 attribute(cudaDevAttrComputeCapabilityMinor) == 0) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "making a memory pool");
  pool_.reset(pool);
  // What one bin frees the next one needs, and taking memory from the driver is slow.
  std::uint64_t keep_bytes = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_bytes), "making a memory pool");

  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
  stream_.reset(stream);
}

void Device::Release::operator()(cudaMemPool_t pool) const {
  cudaMemPoolDestroy(pool);
}

void Device::Release::operator()(cudaStream_t stream) const {
  cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
}

void* Device::allocate(std::size_t bytes) const {
  void* data = nullptr;
  if (bytes > 0) check(cudaMallocFromPoolAsync(&data, bytes, pool_.get(), stream()), "allocating memory");
  return data;
}

void Device::wait() const {
  check(cudaStreamSynchronize(stream()), "running a kernel");
}

std::size_t Device::peak_bytes() const {
  std::uint64_t bytes = 0;
  check(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemHigh, &bytes), "counting its memory");
  return bytes;
}

void Device::allow_large_shared_memory(const void* kernel) const {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(shared_bytes_per_block_)),
        "reserving shared memory");
}

}  // namespace lacuna::kernels::cuda
