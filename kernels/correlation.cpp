#include "kernels/correlation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>

#include "kernels/cpu/correlation.hpp"
#include "kernels/cuda/correlation.hpp"

namespace lacuna::kernels {

Profile profile_of(std::span<const float> series) {
  series = series.first(std::min(series.size(), profile_length));
  const double mean = std::accumulate(series.begin(), series.end(), 0.0) / static_cast<double>(series.size());
  double squares = 0;
  for (const float value : series) squares += (value - mean) * (value - mean);
  Profile profile;
  if (!std::isfinite(squares) || squares == 0) return profile;
  const double scale = profile_scale / std::sqrt(squares);
  std::ranges::transform(series, profile.values.begin(), [&](float value) {
    return static_cast<std::int8_t>(std::lround((value - mean) * scale));
  });
  return profile;
}

Links::Links(std::size_t size) : size_(size) {
  if (size > max_profiles) {
    throw std::invalid_argument("at most " + std::to_string(max_profiles) + " series can be correlated");
  }
  words.resize(tiles() * tiles() * tile_side);
}

int least_product(float least_correlation) {
  const bool is_in_range = least_correlation > 0 && least_correlation <= 1;
  if (!is_in_range) throw std::invalid_argument("the least correlation must be above 0 and at most 1");
  return static_cast<int>(std::ceil(least_correlation * profile_scale * profile_scale));
}

std::unique_ptr<Correlator> make_correlator(Backend backend) {
  if (backend == Backend::cpu) return cpu::make_correlator();
  const GpuStatus gpu = probe_gpu();
#ifdef LACUNA_HAS_CUDA
  if (gpu.usable) return cuda::make_correlator();
#endif
  throw DeviceError("no usable GPU: " + gpu.description);
}

}  // namespace lacuna::kernels
