#pragma once

#include <span>
#include <vector>

#include "kernels/pagerank.hpp"

namespace lacuna::kernels::reference {

// Textbook power iteration in float64, until a step moves less than 1e-9 of the rank.
std::vector<double> pagerank(const Graph& graph, std::span<const Target> seeds, double damping);

// The sum of the absolute differences: 0 for equal ranks, 2 for ranks with nothing in common.
double rank_distance(std::span<const float> ranks, std::span<const double> exact);

}  // namespace lacuna::kernels::reference
