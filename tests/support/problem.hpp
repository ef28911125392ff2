// Random completion problems, and the comparison of two sets of factors.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "kernels/solver.hpp"

namespace lacuna::kernels {

// For a fixture's SetUp. With no GPU for CUDA the test is skipped, or fails if LACUNA_REQUIRE lists "gpu".
void require(Backend backend);

// The chance that a cell is measured, given its origin, destination and bin.
using Density = std::function<double(std::uint32_t, std::uint32_t, std::uint32_t)>;

Density uniform(double chance);

// Falls as a power of the origin and of the destination: the first pairs are full and the last nearly empty.
Density skewed(double scale, double power);

// A planted tensor of rank 3 with values near 1, a little noise and a few gross errors, in random order.
struct Problem {
  Problem(Shape problem_shape, const Density& density, std::mt19937_64& random);

  // Gives this share of the entries a weight below 1.
  void weigh(double share, std::mt19937_64& random);

  std::vector<SlabEntry> slab(std::uint32_t bin) const;
  void load_into(Solver& solver) const { solver.load(shape, entries, weights); }

  Shape shape;
  std::vector<Entry> entries;
  std::vector<float> weights;
};

Factors random_factors(Shape shape, std::size_t rank, std::mt19937_64& random);

// How far one sweep may stray from the reference. It follows from the bits in the operands: 24 in float32, 11
// in CUDA's FP16, and 8 in the BF16 of a CPU's matrix unit, which is used only where errors average out.
double tolerance_for(Backend backend, std::size_t rank);

// Each row may differ from the expected one by `tolerance` times the sum of that row's length and the
// typical length of its factor's rows. NaN never passes.
testing::AssertionResult are_close(const Factors& actual, const Factors& expected, double tolerance);

testing::AssertionResult have_same_bits(const Factors& actual, const Factors& expected);

}  // namespace lacuna::kernels
