// An arrangement of the slabs' entries from which normal equations are quick to form.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/equations.hpp"
#include "kernels/cuda/factor.hpp"
#include "kernels/cuda/slabs.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels::cuda {

// What a layout works on. All of it outlives the layout, and a load makes a new one.
struct Workspace {
  const Device& device;
  const Slabs& slabs;
  const FactorSet& factors;
  const Tuning& tuning;
};

class Layout {
 public:
  virtual ~Layout() = default;

  // Takes in what has changed in the slabs, at a cost that follows the change and not the window.
  virtual void update() = 0;

  // Queues the work. A sweep asks for the modes in order, with the other factors' copies fresh. The equations
  // last until the next call.
  virtual Equations form(Mode mode, float huber) = 0;

  // Sets the imbalances of the sweep that has just ended.
  virtual void describe(SweepReport& report) const = 0;
};

std::unique_ptr<Layout> make_sparse_layout(const Workspace& workspace);
// The keys of the pairs that have enough entries to be quicker in the dense layout, ascending. There may be
// none. If there are some, that layout takes them.
std::vector<std::uint32_t> choose_dense_pairs(const Workspace& workspace);
std::unique_ptr<Layout> make_dense_layout(const Workspace& workspace, std::span<const std::uint32_t> keys);

}  // namespace lacuna::kernels::cuda
