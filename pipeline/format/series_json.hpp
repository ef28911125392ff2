#pragma once

#include <optional>
#include <span>
#include <string>

#include "pipeline/state/history.hpp"

namespace lacuna::pipeline {

// The form in which a series is served, and kept with an incident. `next` is the bin at which it goes on.
std::string to_json(const SeriesName& name, std::span<const SeriesPoint> points, BinGrid grid,
                    std::optional<BinIndex> next = {});

}  // namespace lacuna::pipeline
