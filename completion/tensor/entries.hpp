// A window's measurements as a solver takes them: scaled, and only those of the pairs in the fit.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "completion/tensor/scaling.hpp"
#include "completion/tensor/window.hpp"
#include "core/workers.hpp"
#include "kernels/solver.hpp"

namespace lacuna::completion {

std::vector<kernels::SlabEntry> scaled_slab(const Slab& slab, const Scaling& pairs);

class WindowEntries {
 public:
  WindowEntries(const Window& window, const Scaling& pairs, const Workers& workers);

  kernels::Shape shape() const { return shape_; }
  std::span<const kernels::Entry> all() const { return {entries_.get(), starts_.back()}; }
  std::span<const kernels::Entry> of(std::size_t bin) const {
    return all().first(starts_[bin + 1]).subspan(starts_[bin]);
  }

 private:
  kernels::Shape shape_;
  std::vector<std::size_t> starts_;  // by bin
  // No vector, which one core would first fill with zeros.
  std::unique_ptr<kernels::Entry[]> entries_;
};

}  // namespace lacuna::completion
