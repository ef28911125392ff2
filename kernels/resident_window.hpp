// A window of measurements that a solver keeps in memory of its own, and turns into entries there. A fresh
// fit scales every pair anew, which changes all the entries but none of the measurements.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/banks.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels {

// A key has the origin in its high 16 bits and the destination in its low ones.
struct Measurement {
  std::uint32_t key = 0;
  float value = 0;
};

// One bin, ascending by key; null if it holds nothing. It never changes, so a copy of a window is cheap and
// another thread can read it, and two windows differ exactly where their pointers do.
using MeasuredBin = std::shared_ptr<const std::vector<Measurement>>;

// The offset of a pair that has only ever been zero.
inline constexpr float least_offset = 1e-12F;

struct PairScale {
  constexpr std::uint32_t origin() const { return key >> 16U; }
  constexpr std::uint32_t destination() const { return key & 0xFFFFU; }

  LACUNA_HOST_DEVICE float scaled(float value) const { return (std::log(value + offset) - centre) / spread; }

  // It is bounded, so that a collector's fault is one more outlier.
  LACUNA_HOST_DEVICE float entry_value(float value) const {
    const float largest = 8;
    return std::clamp(scaled(value), -largest, largest);
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(key, offset, centre, spread);
  }

  std::uint32_t key = 0;
  float offset = least_offset;
  float centre = 0;
  float spread = 1;
};

// Σ x(i, j, t) · A(i, r) · B(j, r) over the entries of one bin, for each component r.
struct Projection {
  std::array<float, max_rank> sums{};
  std::uint32_t entries = 0;
};

class ResidentWindow {
 public:
  virtual ~ResidentWindow() = default;

  // As Solver::load, with an entry for each measurement of one of `pairs`, which ascend by key. Only the bins
  // that the last call did not have are sent, and it returns the number of their measurements.
  virtual std::size_t load_scaled(Shape shape, std::span<const MeasuredBin> bins,
                                  std::span<const PairScale> pairs) = 0;

  // Of each bin that the solver holds. The time factor is not read.
  virtual std::vector<Projection> project(const Factors& factors) const = 0;
};

}  // namespace lacuna::kernels
