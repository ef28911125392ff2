// The kernels of descent/tucker.hpp's epoch. Widths are 16, 32 or 64.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/cuda/device.hpp"
#include "kernels/descent/tucker.hpp"

namespace lacuna::kernels::cuda::tucker {

// A warp's work: samples of one row and one batch.
struct alignas(16) Run {
  static constexpr std::uint32_t most_samples = 128;

  std::uint32_t row = 0;
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  std::uint32_t number = 0;  // in the order of the samples
};

// All in device memory. A *slope* is g and then D, 2 · width floats.
struct Arrays {
  descent::Modes modes;
  std::uint32_t rank = 0;
  std::uint32_t width = 0;
  const descent::Sample* samples = nullptr;
  const std::uint32_t* sample_starts = nullptr;  // Batches::starts
  const std::uint32_t* run_starts = nullptr;     // the same for the runs' numbers
  float* rows = nullptr;
  float* cores = nullptr;
  std::uint16_t* half_rows = nullptr;
  std::uint16_t* half_cores = nullptr;  // transposed
  float* run_slopes = nullptr;
  float* run_misfits = nullptr;
};

void round_to_halves(const Device& device, const Arrays& arrays);

void sum_runs(const Device& device, const Arrays& arrays, std::span<const Run> runs, float huber);

// Each needs the slopes of its runs. `other_rows` holds the rows of the step before, and is given those of
// the next, since neighbours still read the present ones.
void step_rows(const Device& device, const Arrays& arrays, descent::BatchRange batch,
               const SweepOptions& options, float momentum, float* other_rows);
void step_cores(const Device& device, const Arrays& arrays, const SweepOptions& options, float* row_slopes);

// By bin, from the misfits of its runs.
void sum_misfits(const Device& device, const Arrays& arrays, float* bin_misfits);

}  // namespace lacuna::kernels::cuda::tucker
