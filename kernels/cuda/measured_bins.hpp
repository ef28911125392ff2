// A window's measurements on the device, from which the slabs are made again under any scaling.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/slabs.hpp"
#include "kernels/resident_window.hpp"

namespace lacuna::kernels::cuda {

class MeasuredBins {
 public:
  explicit MeasuredBins(const Device& device) : device_(device) {}

  // Writes every one of the slabs, and then holds these bins alone. Returns how many measurements it sent.
  std::size_t scale_into(Slabs& slabs, std::span<const MeasuredBin> bins, std::span<const PairScale> pairs);

 private:
  const Device& device_;
  // The keys are weak, so that the host can free a bin that has left its window.
  std::map<MeasuredBin::weak_type, Buffer<Measurement>, std::owner_less<>> copies_;
};

std::vector<Projection> project(const Device& device, const Slabs& slabs, const Factors& factors);

}  // namespace lacuna::kernels::cuda
