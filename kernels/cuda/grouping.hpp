// Brings records together by row, and deals them out to tiles.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/tile.hpp"

namespace lacuna::kernels::cuda {

// Where a row's records go: to the entries of `tiles` from number `first` on.
struct Target {
  Tile* tiles = nullptr;
  std::uint32_t first = 0;
};

class Grouping {
 public:
  // Record e belongs to row rows[e], which is below `row_count`. Each row keeps its records' order.
  Grouping(const Device& device, Buffer<std::uint32_t> rows, Buffer<Record> records, std::uint32_t row_count);

  std::uint32_t count(std::uint32_t row) const { return host_starts_[row + 1] - host_starts_[row]; }

  // One target for each row.
  void deal(const Device& device, std::span<const Target> targets) const;

 private:
  Buffer<Record> records_;
  Buffer<std::uint32_t> starts_;
  std::vector<std::uint32_t> host_starts_;
};

}  // namespace lacuna::kernels::cuda
