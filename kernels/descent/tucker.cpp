#include "kernels/descent/tucker.hpp"

#include <array>
#include <future>
#include <limits>
#include <numeric>

namespace lacuna::kernels::descent {
namespace {

constexpr std::size_t least_samples_for_threads = std::size_t{1} << 20;

// Calls visit(row · batch_count + batch, sample) for each entry as each of its rows sees it. The modes have
// no row in common, and so can go side by side.
template <typename Visit>
void for_each_sample(const Tensor& tensor, const Batches& batches, Visit visit) {
  const auto visit_mode = [&](std::uint32_t mode) {
    for (std::uint32_t bin = 0; bin < tensor.slabs.size(); ++bin) {
      for (const auto& [origin, destination, value, weight] : tensor.slabs[bin]) {
        const std::array rows{origin, batches.modes.first_destination + destination,
                              batches.modes.first_bin + bin};
        visit(std::size_t{rows[mode]} * batch_count + batch_of(origin, destination, bin),
              Sample{rows[(mode + 1) % mode_count], rows[(mode + 2) % mode_count], value, weight});
      }
    }
  };
  const auto policy =
      batches.samples.size() < least_samples_for_threads ? std::launch::deferred : std::launch::async;
  std::array others{std::async(policy, visit_mode, 1), std::async(policy, visit_mode, 2)};
  visit_mode(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace

Batches::Batches(const Tensor& tensor)
    : modes(tensor.shape()), starts(std::size_t{modes.rows} * batch_count + 1) {
  const std::size_t sample_count = mode_count * tensor.entry_count();
  if (sample_count > std::numeric_limits<std::uint32_t>::max()) {
    throw std::length_error("the tucker solver holds at most 1.4 billion entries");
  }
  samples.resize(sample_count);
  for_each_sample(tensor, *this, [&](std::size_t group, const Sample&) { ++starts[group + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::uint32_t> next = starts;
  for_each_sample(tensor, *this,
                  [&](std::size_t group, const Sample& sample) { samples[next[group]++] = sample; });
}

TuckerModel TuckerModel::from(const Factors& factors, std::size_t width) {
  std::vector<float> rows;
  const auto add = [&](const std::vector<float>& factor) {
    rows.insert(rows.end(), factor.begin(), factor.end());
    return static_cast<std::uint32_t>(factor.size() / factors.rank);
  };
  const Shape shape{add(factors.origin), add(factors.destination), add(factors.time)};
  std::vector<float> cores(mode_count * width * width);
  for (std::size_t line = 0; line < mode_count * width; ++line) cores[line * width + line % width] = 1;
  return {width, Modes(shape), resize_rows(rows, factors.rank, width), cores};
}

Factors TuckerModel::products(std::size_t rank) const {
  const auto of_mode = [&](std::uint32_t mode) {
    const std::size_t first = modes.first_row(mode);
    std::vector<float> factor((modes.first_row(mode + 1) - first) * rank);
    for (std::size_t row = 0; row < factor.size() / rank; ++row) {
      for (std::size_t j = 0; j < rank; ++j) {
        const float element = rows[(first + row) * width + j];
        const float* line = &cores[(mode * width + j) * width];
        for (std::size_t r = 0; r < rank; ++r) factor[row * rank + r] += element * line[r];
      }
    }
    return factor;
  };
  return {rank, of_mode(0), of_mode(1), of_mode(2)};
}

}  // namespace lacuna::kernels::descent
