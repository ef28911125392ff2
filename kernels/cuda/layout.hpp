// An arrangement of the slabs' entries from which normal equations are quick to form.
#pragma once

#include <memory>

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

}  // namespace lacuna::kernels::cuda
