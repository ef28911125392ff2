// The GPU as its users see it: errors as exceptions, one stream, and memory that is counted.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace lacuna::kernels::cuda {

// Throws DeviceError unless `status` is success. `doing` completes "the GPU failed while ...".
void check(cudaError_t status, const char* doing);

template <typename Integer>
constexpr Integer divide_up(Integer dividend, std::type_identity_t<Integer> divisor) {
  return (dividend + divisor - 1) / divisor;
}

template <typename Integer>
constexpr Integer round_up(Integer count, std::type_identity_t<Integer> multiple) {
  return divide_up(count, multiple) * multiple;
}

// A stream and a memory pool on the first visible GPU. All work, allocation included, is ordered on that
// stream, so a buffer may be dropped while a kernel that uses it is still queued.
class Device {
 public:
  Device();

  cudaStream_t stream() const { return stream_.get(); }
  unsigned multiprocessors() const { return multiprocessors_; }
  std::size_t shared_bytes_per_block() const { return shared_bytes_per_block_; }

  bool has_wgmma() const { return has_wgmma_; }

  void* allocate(std::size_t bytes) const;
  void wait() const;

  // The most that the pool has taken from the card, with its rounding and its gaps.
  std::size_t peak_bytes() const;

  // Lets `kernel` be launched with any dynamic shared memory up to shared_bytes_per_block().
  void allow_large_shared_memory(const void* kernel) const;

 private:
  struct Release {
    void operator()(cudaMemPool_t pool) const;
    void operator()(cudaStream_t stream) const;
  };

  std::unique_ptr<std::remove_pointer_t<cudaMemPool_t>, Release> pool_;
  std::unique_ptr<std::remove_pointer_t<cudaStream_t>, Release> stream_;
  unsigned multiprocessors_ = 0;
  std::size_t shared_bytes_per_block_ = 0;
  bool has_wgmma_ = false;
};

// An array in device memory, uninitialised unless it is made from host data. It must not outlive its device.
template <typename T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Device& device, std::size_t size)
      : data_(static_cast<T*>(device.allocate(size * sizeof(T))), Free{device.stream()}), size_(size) {}
  Buffer(const Device& device, std::span<const T> host) : Buffer(device, host.size()) { upload(host); }

  Buffer(Buffer&& other) noexcept : data_(std::move(other.data_)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }

  void zero() {
    if (size_ > 0) check(cudaMemsetAsync(data(), 0, size_ * sizeof(T), stream()), "clearing memory");
  }

  // Overwrites the front. `host`, which is ordinary pageable memory, may be reused on return.
  void upload(std::span<const T> host) {
    if (host.empty()) return;
    check(cudaMemcpyAsync(data(), host.data(), host.size_bytes(), cudaMemcpyHostToDevice, stream()),
          "receiving data");
  }

  // Waits for the work before it.
  std::vector<T> download() const {
    std::vector<T> host(size_);
    if (host.empty()) return host;
    check(cudaMemcpyAsync(host.data(), data(), size_ * sizeof(T), cudaMemcpyDeviceToHost, stream()),
          "returning data");
    check(cudaStreamSynchronize(stream()), "returning data");
    return host;
  }

 private:
  struct Free {
    cudaStream_t stream;
    void operator()(T* data) const { cudaFreeAsync(data, stream); }
  };

  cudaStream_t stream() const { return data_.get_deleter().stream; }

  std::unique_ptr<T, Free> data_;
  std::size_t size_ = 0;
};

// Makes scratch memory at least this large, with room to grow. Its contents may be lost.
template <typename T>
void reserve(const Device& device, Buffer<T>& scratch, std::size_t size) {
  if (scratch.size() < size) scratch = Buffer<T>(device, size + size / 4);
}

}  // namespace lacuna::kernels::cuda
