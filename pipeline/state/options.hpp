#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <optional>

#include "core/time.hpp"

namespace lacuna::pipeline {

struct StateOptions {
  std::optional<std::filesystem::path> directory;  // empty: a temporary store, lost at exit
  Duration history = std::chrono::days(7);         // how long readings are kept, for plots and the API
  Duration incident_history = std::chrono::days(365);
  std::size_t max_unsaved_bytes = std::size_t{512} << 20U;  // held while the disk refuses them

  bool operator==(const StateOptions&) const = default;
};

}  // namespace lacuna::pipeline
