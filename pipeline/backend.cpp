#include "pipeline/backend.hpp"

#include <spdlog/spdlog.h>

#include <fstream>
#include <string>

#include "core/error.hpp"

namespace lacuna::pipeline {

kernels::Backend choose_backend(std::optional<kernels::Backend> wish) {
  if (wish == kernels::Backend::cpu) {
    spdlog::info("back end: cpu");
    return kernels::Backend::cpu;
  }
  const kernels::GpuStatus gpu = kernels::probe_gpu();
  if (gpu.usable) {
    spdlog::info("back end: cuda ({})", gpu.description);
    return kernels::Backend::cuda;
  }
  if (wish)
    throw Error("the cuda back end needs a GPU, and none is usable: " + gpu.description +
                ". Use cpu or auto.");
  if (has_nvidia_card()) {
    spdlog::warn(
        "back end: cpu (the NVIDIA card cannot be used: {}). If that is meant, choose the cpu back end.",
        gpu.description);
  } else {
    spdlog::info("back end: cpu (no GPU: {})", gpu.description);
  }
  return kernels::Backend::cpu;
}

bool has_nvidia_card(const std::filesystem::path& pci_devices) {
  constexpr std::string_view nvidia = "0x10de";
  constexpr std::string_view display_controller = "0x03";  // NVIDIA also makes bridges and sound devices
  std::error_code absent;
  for (const auto& device : std::filesystem::directory_iterator(pci_devices, absent)) {
    std::string vendor;
    std::string kind;
    std::ifstream(device.path() / "vendor") >> vendor;
    std::ifstream(device.path() / "class") >> kind;
    if (vendor == nvidia && kind.starts_with(display_controller)) return true;
  }
  return false;
}

}  // namespace lacuna::pipeline
