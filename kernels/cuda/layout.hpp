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

  // Whether forming needs the factors' half copies and scales to be fresh. Only an update changes it.
  virtual bool reads_copies() const = 0;

  // Queues the work. A sweep asks for the modes in order. The equations last until the next call.
  virtual Equations form(Mode mode, float huber) = 0;
  // Takes the place of form() and solve() if one kernel can do both, and returns whether it has.
  virtual bool form_and_solve(Mode /*mode*/, float /*huber*/, const Solving& /*solving*/) { return false; }

  // Sets the imbalances of the sweep that has just ended.
  virtual void describe(SweepReport& report) const = 0;
};

enum class DenseMethod : std::uint8_t { fibres, mma, wgmma };

// The pairs that are quicker in the dense layout, which may be none, and how they are summed.
struct DenseChoice {
  std::vector<std::uint32_t> keys;  // ascending
  DenseMethod method = DenseMethod::fibres;

  bool operator==(const DenseChoice&) const = default;
};

DenseChoice choose_dense_pairs(const Workspace& workspace);

// How many bins the dense layout makes room for.
std::uint32_t slots_for(DenseMethod method, std::uint32_t bins);

std::unique_ptr<Layout> make_sparse_layout(const Workspace& workspace);
// The choice must outlive it.
std::unique_ptr<Layout> make_dense_layout(const Workspace& workspace, const DenseChoice& choice);

}  // namespace lacuna::kernels::cuda
