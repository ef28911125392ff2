// The window in periods of up to half an hour, which is what the tensor is fitted to.
//
// The fit is asked for two things: how pairs move together, and the daily cycle. Finer bins add little to
// either, and multiply the solver's time and memory.
#pragma once

#include <cstdint>

#include "completion/tensor/window.hpp"
#include "core/time_scales.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

// In bins.
std::int64_t longest_period(const TimeScales& scales);

class Periods {
 public:
  explicit Periods(std::int64_t bins_each) : bins_each_(bins_each) {}

  std::int64_t bins_each() const { return bins_each_; }

  // Each pair's mean in each period, indexed by period. It depends on `bins` alone, but only the periods
  // that have changed since the last call are worked out again.
  const Window& of(const Window& bins, const Workers& workers);

 private:
  std::int64_t bins_each_;
  Window bins_;
  Window periods_;
};

}  // namespace lacuna::completion
