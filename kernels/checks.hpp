// The checks of a caller's arguments that every back end shares. Each throws std::invalid_argument, naming
// the cause, and is made before anything changes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/resident_window.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels {

// Reads every entry once, on several threads if there are many. Cells that occur twice are not sought.
void check_load(Shape shape, std::span<const Entry> entries, std::span<const float> weights);

// The part of check_load that reads no entry. A back end that tests the entries itself as it lays them out
// calls this first, and check_load only to name a fault that it has found.
void check_weight_count(std::size_t entries, std::size_t weights);

void check_load_scaled(Shape shape, std::size_t bins, std::span<const PairScale> pairs);
void check_slab(Shape shape, std::span<const SlabEntry> slab);
void check_bin(Shape shape, std::uint32_t bin);
void check_evict(Shape shape, std::uint32_t oldest_bins);
void check_grow(Shape shape, std::uint32_t origins, std::uint32_t destinations);
void check_node_factors(Shape shape, std::size_t rank, const Factors& factors);
void check_factors(Shape shape, std::size_t rank, const Factors& factors);
void check_sweep(const SweepOptions& options);

}  // namespace lacuna::kernels
