// A Kalman smoother for what is left of each pair once the shared term is taken out: a quick and a slow
// autoregressive process, plus noise.
#pragma once

#include <span>
#include <vector>

#include "completion/lanes.hpp"

namespace lacuna::completion {

// Four series. Where `seen` is 0 the value is ignored.
struct Series {
  std::vector<Lanes> values;
  std::vector<Lanes> seen;
};

// Variances are relative to the quick process's.
struct Dynamics {
  Lanes quick_decay{};
  Lanes slow_decay{};
  Lanes slow_variance{};
  Lanes noise_variance{};
};

// Each bin as the other bins tell it: a measured bin's own value is left out.
struct Smoothed {
  std::vector<Lanes> means;
  std::vector<Lanes> variances;  // of a measurement, on the scale of Dynamics
};

// The dynamics under which each series is likeliest, with heavy-tailed errors.
Dynamics choose_dynamics(const Series& series, float hour);

Smoothed smooth(const Series& series, const Dynamics& dynamics);

}  // namespace lacuna::completion
