#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

#include "kernels/cuda/device.hpp"

namespace lacuna::kernels::cuda {

// Times a stretch of a device's stream without holding it up.
class Stopwatch {
 public:
  explicit Stopwatch(const Device& device) : stream_(device.stream()) {}

  void start() { check(cudaEventRecord(start_.get(), stream_), "timing a kernel"); }
  void stop() { check(cudaEventRecord(stop_.get(), stream_), "timing a kernel"); }

  // Once the stream has passed the stop.
  double seconds() const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "timing a kernel");
    return milliseconds / 1e3;
  }

 private:
  struct Release {
    void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
  };
  using Event = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, Release>;

  static Event make_event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "making an event");
    return Event(event);
  }

  cudaStream_t stream_;
  Event start_ = make_event();
  Event stop_ = make_event();
};

}  // namespace lacuna::kernels::cuda
