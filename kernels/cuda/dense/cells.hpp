// The cells of the dense layout: one half for each listed pair in each bin. Zero means that it is missing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/cuda/dense/pair_list.hpp"
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/equations.hpp"
#include "kernels/cuda/factor.hpp"
#include "kernels/cuda/slabs.hpp"

namespace lacuna::kernels::cuda {

// Each bin has a slot; the slots form a ring.
struct Ring {
  std::uint32_t slots = 0;
  std::uint32_t oldest_slot = 0;

  constexpr std::uint32_t slot_of(std::uint32_t bin) const { return wrapped(oldest_slot + bin); }
  constexpr std::uint32_t bin_of(std::uint32_t slot) const { return wrapped(slot + slots - oldest_slot); }
  constexpr std::uint32_t wrapped(std::uint32_t place) const { return place < slots ? place : place - slots; }
};

// What the cells are multiplied with. All of it outlives them.
struct CellSpace {
  const Device& device;
  const FactorSet& factors;
  std::span<const std::uint32_t> keys;
  PairList pairs;    // the same keys, on the device
  const Ring& ring;  // whose slots stay as many
};

// A pair as one of its nodes sees it.
struct NodePair {
  std::uint32_t pair;
  std::uint32_t other_node;
};

// For each origin, or each destination.
std::vector<std::vector<NodePair>> pairs_by_node(const CellSpace& space, Mode mode);

// All are missing at first. An evicted slot needs no clearing, since it is multiplied with zeros.
class DenseCells {
 public:
  virtual ~DenseCells() = default;

  // Replaces these bins. Pairs that are not listed are left out.
  virtual void write(const SlabList& slabs) = 0;

  // Must follow each change in the numbers of nodes, and of bins.
  virtual void plan_nodes() = 0;
  virtual void plan_bins() = 0;

  // As in Layout. The sums take the given scales, which are those of the copies if these are read.
  virtual PartialSums form(Mode mode, float huber, SumScales scales) = 0;
  virtual bool form_and_solve(Mode /*mode*/, float /*huber*/, const Solving& /*solving*/) { return false; }
};

// Tensor cores round their sums toward zero, which does no harm in a sum of up to this many terms.
inline constexpr std::uint32_t max_dense_terms = 65536;

// Each kind pads the slots and the pairs to a multiple of its tile.
inline constexpr std::uint32_t fibre_tile = 64;
inline constexpr std::uint32_t strip_tile = 128;

// For small tensors of up to this rank. These read no copies, so a sweep over them alone takes few kernels.
inline constexpr std::size_t max_fibre_rank = 32;
std::unique_ptr<DenseCells> make_fibre_cells(const CellSpace& space);
// For large ones, as matrix products: on any card, and on Hopper.
std::unique_ptr<DenseCells> make_mma_cells(const CellSpace& space);
std::unique_ptr<DenseCells> make_wgmma_cells(const CellSpace& space);

}  // namespace lacuna::kernels::cuda
