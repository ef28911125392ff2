// The tensor's term for each pair, as the other pairs alone tell it.
//
// A term fitted with a pair's own values follows them where they are known, and so promises more than it can
// give where they are not. Each bin's time row is therefore solved again, by weighted least squares, and
// each pair's own pull on it is taken back out: for a leverage k, the term t becomes (t − k·y) / (1 − k).
#pragma once

#include <span>
#include <vector>

#include "completion/fill/panel.hpp"
#include "completion/tensor/fit.hpp"

namespace lacuna::completion {

// By block. `smoothed` holds each block of the panel, smoothed alone, to stand in where it was not measured.
std::vector<Series> tensor_covariate(const Panel& panel, std::span<const Smoothed> smoothed, const Fit& fit,
                                     const Workers& workers);

}  // namespace lacuna::completion
