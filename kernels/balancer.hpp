// Heat-conduction load balancing.
//
// Work is a row of chunks, and each part (a thread or a thread block) owns one run of them. A part's
// temperature is its cost. Work flows across each boundary in proportion to the difference in temperature;
// the step is implicit, one tridiagonal solve, so it does not need parts² rounds. Only whole chunks move:
// a kernel that sums each chunk alone, and the chunks in order, gives the same bits on any partition.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace lacuna::kernels {

class HeatBalancer {
 public:
  explicit HeatBalancer(std::size_t parts);

  // Conducts from the last partition until it settles; the first call starts from equal counts of chunks.
  // The number of chunks may differ from call to call. `measured` is empty, or the time that each part took
  // on the last partition, which corrects the modelled costs of its chunks.
  void conduct(std::span<const float> chunk_costs, std::span<const float> measured = {});

  // Part p owns the chunks from boundaries()[p] up to boundaries()[p + 1].
  std::span<const std::uint32_t> boundaries() const { return boundaries_; }

 private:
  std::vector<std::uint32_t> boundaries_;
};

// The hottest part's cost over the mean; 1 if there is no work.
double imbalance(std::span<const float> chunk_costs, std::span<const std::uint32_t> boundaries);

}  // namespace lacuna::kernels
