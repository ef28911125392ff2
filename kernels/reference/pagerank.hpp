#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/pagerank.hpp"

namespace lacuna::kernels::reference {

// Textbook power iteration in float64, until a step moves less than 1e-9 of the rank.
std::vector<double> pagerank(const Graph& graph, std::span<const Target> seeds, double damping);

// Plain Monte Carlo on the CPU, against which the low-discrepancy sequence is measured.
std::unique_ptr<Walker> make_pseudorandom_walker();

// The sum of the absolute differences: 0 for equal ranks, 2 for ranks with nothing in common.
double rank_distance(std::span<const float> ranks, std::span<const double> exact);

}  // namespace lacuna::kernels::reference
