// A made-up tensor, a slab at a time, with the same law as those of torch_als.py.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/solver.hpp"

namespace lacuna::bench {

struct TrafficOptions {
  std::uint32_t nodes = 1024;
  std::uint32_t bins = 2016;
  double entries = 1e8;  // expected in `bins` bins
  double skew = 0.7;
};

// The pair of the i-th and j-th busiest nodes is measured with a chance that falls as (i·j)^−skew. Values are
// a planted tensor of rank 16 plus noise of 0.1. After every `bins` bins, other nodes become the busiest.
class Traffic {
 public:
  explicit Traffic(const TrafficOptions& options);

  // The same for the same bin and draw; another draw measures other pairs of the same tensor.
  std::vector<kernels::SlabEntry> slab(std::uint32_t bin, std::uint32_t draw = 0) const;

  // On every core.
  std::vector<std::vector<kernels::SlabEntry>> slabs(std::uint32_t first_bin, std::uint32_t count) const;

 private:
  TrafficOptions options_;
  std::vector<double> activity_;  // a pair's chance is the product of two, or 1
  std::vector<float> origin_;
  std::vector<float> destination_;
};

}  // namespace lacuna::bench
