#include "tests/support/problem.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/cpu/matrix_unit.hpp"
#include "tests/support/support.hpp"

namespace lacuna::kernels {
namespace {

constexpr std::array factor_names{std::pair{&Factors::origin, "origin"},
                                  std::pair{&Factors::destination, "destination"},
                                  std::pair{&Factors::time, "time"}};

bool happens(double chance, std::mt19937_64& random) {
  return std::uniform_real_distribution()(random) < chance;
}

double squared_length(std::span<const float> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

}  // namespace

void require(Backend backend) {
  if (backend != Backend::cuda) return;
  const GpuStatus gpu = probe_gpu();
  if (gpu.usable) return;
  ASSERT_FALSE(test::required("gpu")) << gpu.description;
  GTEST_SKIP() << "no GPU: " << gpu.description;
}

Density uniform(double chance) {
  return [=](auto...) { return chance; };
}

Density skewed(double scale, double power) {
  return [=](double origin, double destination, double) {
    return scale * std::pow((origin + 1) * (destination + 1), -power);
  };
}

Problem::Problem(Shape problem_shape, const Density& density, std::mt19937_64& random)
    : shape(problem_shape) {
  constexpr std::size_t rank = 3;
  const Factors planted = random_factors(shape, rank, random);
  std::normal_distribution<float> noise(0, 0.05F);
  for (std::uint32_t i = 0; i < shape.origins; ++i) {
    for (std::uint32_t j = 0; j < shape.destinations; ++j) {
      for (std::uint32_t t = 0; t < shape.bins; ++t) {
        if (!happens(density(i, j, t), random)) continue;
        float value = noise(random) * (happens(0.02, random) ? 40 : 1);
        for (std::size_t r = 0; r < rank; ++r) {
          value +=
              planted.origin[i * rank + r] * planted.destination[j * rank + r] * planted.time[t * rank + r];
        }
        entries.push_back({i, j, t, value});
      }
    }
  }
  std::ranges::shuffle(entries, random);
}

void Problem::weigh(double share, std::mt19937_64& random) {
  weights.resize(entries.size());
  for (float& weight : weights) {
    weight = happens(share, random) ? std::uniform_real_distribution(0.05F, 1.0F)(random) : 1;
  }
}

std::vector<SlabEntry> Problem::slab(std::uint32_t bin) const {
  std::vector<SlabEntry> slab;
  for (std::size_t e = 0; e < entries.size(); ++e) {
    if (entries[e].bin != bin) continue;
    slab.push_back(
        {entries[e].origin, entries[e].destination, entries[e].value, weights.empty() ? 1 : weights[e]});
  }
  std::ranges::sort(slab, {},
                    [](const SlabEntry& entry) { return std::pair(entry.origin, entry.destination); });
  return slab;
}

Factors random_factors(Shape shape, std::size_t rank, std::mt19937_64& random) {
  // At this scale the model's values have unit variance.
  std::normal_distribution<float> normal(0, std::pow(static_cast<float>(rank), -1.0F / 6));
  const auto factor = [&](std::size_t rows) {
    std::vector<float> values(rows * rank);
    std::ranges::generate(values, [&] { return normal(random); });
    return values;
  };
  return {rank, factor(shape.origins), factor(shape.destinations), factor(shape.bins)};
}

double tolerance_for(Backend backend, std::size_t rank) {
  if (backend == Backend::cuda) return 2e-2;
  return rank >= cpu::min_matrix_unit_rank && cpu::enable_matrix_unit() ? 4e-3 : 5e-4;
}

testing::AssertionResult are_close(const Factors& actual, const Factors& expected, double tolerance) {
  const std::size_t rank = expected.rank;
  for (const auto& [factor, name] : factor_names) {
    const std::span<const float> got = actual.*factor;
    const std::span<const float> wanted = expected.*factor;
    if (actual.rank != rank || got.size() != wanted.size()) {
      return testing::AssertionFailure() << "the " << name << " factor has the wrong size";
    }
    const std::size_t rows = wanted.size() / rank;
    // The ridge can shrink a tiny tensor's factors until they underflow.
    const double typical = std::max(0.01, std::sqrt(squared_length(wanted) / static_cast<double>(rows)));
    for (std::size_t row = 0; row < rows; ++row) {
      double squares = 0;
      for (std::size_t r = row * rank; r < (row + 1) * rank; ++r) squares += std::pow(got[r] - wanted[r], 2);
      const double allowed =
          tolerance * (typical + std::sqrt(squared_length(wanted.subspan(row * rank, rank))));
      if (std::isfinite(squares) && std::sqrt(squares) <= allowed) continue;
      return testing::AssertionFailure()
             << name << " row " << row << " is off by " << std::sqrt(squares) << ", over " << allowed;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult have_same_bits(const Factors& actual, const Factors& expected) {
  const auto same = [](float left, float right) {
    return !std::isnan(left) && std::bit_cast<std::uint32_t>(left) == std::bit_cast<std::uint32_t>(right);
  };
  for (const auto& [factor, name] : factor_names) {
    if (!std::ranges::equal(actual.*factor, expected.*factor, same)) {
      return testing::AssertionFailure() << "the " << name << " factors differ";
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace lacuna::kernels
