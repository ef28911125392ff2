// The Kalman filter over whole series.
#pragma once

#include <vector>

#include "completion/gaps/kalman.hpp"

namespace lacuna::completion {

// Four series, by bin.
using Series = std::vector<Lanes>;

// Each bin as the other bins tell it: a measured bin's own value is left out. `seen` is 1 or 0, and a value
// that was not seen is ignored.
Series smooth(const Series& values, const Series& seen, const Dynamics& dynamics);

}  // namespace lacuna::completion
