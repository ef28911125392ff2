#pragma once

#include <cstddef>

#include "core/workers.hpp"

namespace lacuna::completion {

// Workers on this many threads, or on every core for 0. The threads start when a loop first needs them.
Workers make_workers(std::size_t threads);

}  // namespace lacuna::completion
