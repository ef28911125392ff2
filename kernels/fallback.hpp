#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "kernels/solver.hpp"

namespace lacuna::kernels {

// An engine's CPU and GPU twins, which give the same bits. The GPU's is made when it is first worth using,
// and after a DeviceError the CPU's does that job and all later ones.
template <typename Engine>
class Fallback {
 public:
  using Factory = std::function<std::unique_ptr<Engine>(Backend)>;

  Fallback(Backend backend, Factory make) : backend_(backend), make_(std::move(make)) {}

  template <typename Job>
  auto run(bool worth_gpu, const Job& job) {
    if (worth_gpu && backend_ == Backend::cuda) {
      try {
        if (!gpu_) gpu_ = make_(Backend::cuda);
        return job(*gpu_);
      } catch (const DeviceError& error) {
        failure_ = error.what();
        gpu_.reset();
        backend_ = Backend::cpu;
      }
    }
    return job(*make_(Backend::cpu));
  }

  // Why the GPU was given up, once.
  std::optional<std::string> take_failure() { return std::exchange(failure_, std::nullopt); }

 private:
  Backend backend_;
  Factory make_;
  std::unique_ptr<Engine> gpu_;
  std::optional<std::string> failure_;
};

}  // namespace lacuna::kernels
