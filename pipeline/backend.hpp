#pragma once

#include <filesystem>
#include <optional>

#include "kernels/solver.hpp"

namespace lacuna::pipeline {

// Settles which back end runs, and logs it. No wish takes the GPU if there is one. Throws Error if the wish
// is for a GPU and none can be used.
kernels::Backend choose_backend(std::optional<kernels::Backend> wish);

// Whether the machine has an NVIDIA graphics or compute card, with or without a driver for it.
bool has_nvidia_card(const std::filesystem::path& pci_devices = "/sys/bus/pci/devices");

}  // namespace lacuna::pipeline
