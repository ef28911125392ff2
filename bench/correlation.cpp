// lacuna-bench correlation: all pairs and all triplets on the λ(ω) map, on the bounding box and on the CPU.
#include "kernels/correlation.hpp"

#include <fmt/core.h>

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include "bench/commands.hpp"
#include "bench/problem.hpp"
#include "kernels/cuda/ablations/ablations.hpp"

namespace lacuna::bench {
namespace {

using kernels::Backend;
using kernels::Links;

constexpr float least_correlation = 0.7F;
constexpr int repeats = 7;

struct Arguments {
  std::vector<std::size_t> series{2048, 16'384};
  std::size_t causes = 64;
  bool cpu_only = false;
};

// Each series is one of the causes under noise, so that about half of a cause's pairs are linked.
std::vector<kernels::Profile> make_profiles(std::size_t count, std::size_t cause_count) {
  using Series = std::array<float, kernels::profile_length>;
  std::mt19937_64 random(count);
  std::normal_distribution<float> normal;
  std::vector<Series> causes(cause_count);
  for (Series& cause : causes) {
    for (float& value : cause) value = 1.5F * normal(random);
  }
  std::vector<kernels::Profile> profiles;
  while (profiles.size() < count) {
    Series series = causes[random() % cause_count];
    for (float& value : series) value += normal(random);
    profiles.push_back(kernels::profile_of(series));
  }
  return profiles;
}

Links time_path(const char* path, kernels::Correlator& correlator,
                const std::vector<kernels::Profile>& profiles) {
  std::vector<double> pairs_ms;
  std::vector<double> triplets_ms;
  std::vector<double> whole_ms;
  Links kept(0);
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    const Links links = correlator.correlate(profiles, least_correlation);
    pairs_ms.push_back(1e3 * correlator.working_seconds());
    kept = correlator.confirm(links);
    triplets_ms.push_back(1e3 * correlator.working_seconds());
    whole_ms.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  fmt::print(
      R"({{"series": {}, "path": "{}", "pairs_ms": {:.4f}, "triplets_ms": {:.4f}, "with_copies_ms": {:.3f}}})"
      "\n",
      profiles.size(), path, median(pairs_ms), median(triplets_ms), median(whole_ms));
  return kept;
}

void run(const Arguments& arguments) {
  for (const std::size_t count : arguments.series) {
    const std::vector<kernels::Profile> profiles = make_profiles(count, arguments.causes);
    const Links expected = time_path("cpu", *kernels::make_correlator(Backend::cpu), profiles);
    if (arguments.cpu_only) continue;
    const auto check = [&](const char* path, kernels::Correlator& correlator) {
      if (time_path(path, correlator, profiles) != expected)
        throw std::runtime_error("the GPU's links differ from the CPU's");
    };
    check("block-map", *kernels::make_correlator(Backend::cuda));
#ifdef LACUNA_HAS_CUDA
    check("bounding-box", *kernels::cuda::make_bounding_box_correlator());
#endif
  }
}

}  // namespace

void add_correlation(CLI::App& program) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *program.add_subcommand(
      "correlation",
      "Time all-pairs and all-triplets correlation against the bounding box; prints JSON Lines");
  command.add_option("--series", arguments->series, "The numbers of series")
      ->delimiter(',')
      ->check(CLI::Range(std::size_t{1}, kernels::max_profiles));
  command.add_option("--causes", arguments->causes, "How many shapes the series follow")
      ->check(CLI::Range(std::size_t{1}, kernels::max_profiles));
  command.add_flag("--cpu-only", arguments->cpu_only, "Leave out the GPU");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace lacuna::bench
