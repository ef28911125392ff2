// A Kalman smoother for what is left of each pair once the shared term is taken out: a quick and a slow
// autoregressive process, plus noise.
#pragma once

#include <span>
#include <vector>

#include "core/lanes.hpp"

namespace lacuna::completion {

// Four series, by bin.
using Series = std::vector<Lanes>;

// Variances are relative to the quick process's.
struct Dynamics {
  Lanes quick_decay{};
  Lanes slow_decay{};
  Lanes slow_variance{};
  Lanes noise_variance{};
};

// Each bin as the other bins tell it: a measured bin's own value is left out.
struct Smoothed {
  Series means;
  Series variances;  // of a measurement, on the scale of Dynamics
};

// In all of these, `seen` is 1 or 0, and a value that was not seen is ignored.

// The dynamics under which each series is likeliest, with heavy-tailed errors.
Dynamics choose_dynamics(const Series& values, const Series& seen, float hour);

// Replaces each value by its forecast's error over its standard deviation, which takes out the persistence.
// Several series cost little more than one, here and in the next.
void whiten(std::span<Series> series, const Series& seen, const Dynamics& dynamics);

// Replaces each series by its smoothed means, and returns the variances, which they share.
Series smooth_in_place(std::span<Series> series, const Series& seen, const Dynamics& dynamics);

Smoothed smooth(Series values, const Series& seen, const Dynamics& dynamics);

}  // namespace lacuna::completion
