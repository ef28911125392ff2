// lacuna-bench ablations: the GPU's sweep with each of its techniques turned off in turn, and at other ranks.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "bench/commands.hpp"
#include "bench/problem.hpp"
#include "kernels/cuda/ablations/ablations.hpp"

namespace lacuna::bench {
namespace {

using kernels::Balancing;
using kernels::Storage;

struct Variant {
  std::string name;
  kernels::Tuning tuning;
  std::size_t rank = 32;
  kernels::SweepOptions sweep;
};

// The techniques are those of the sparse kernel, so they are turned off on sparse storage whatever the
// density.
std::vector<Variant> all_variants() {
  constexpr Storage sparse = Storage::sparse;
  return {
      {.name = "plain"},
      {.name = "robust", .sweep = robust_sweep},
      {.name = "rank-8", .rank = 8},
      {.name = "rank-16", .rank = 16},
      {.name = "rank-64", .rank = 64},
      {"no-wgmma", {.wgmma = false}},
      {"sparse", {.storage = sparse}},
      {"heat", {.storage = sparse, .time_parts = true}},
      {"equal-entries", {.storage = sparse, .balancing = Balancing::equal_entries, .time_parts = true}},
      {"row-per-block", {.storage = sparse, .balancing = Balancing::row_per_block, .time_parts = true}},
      {"no-shared-cache", {.storage = sparse, .shared_cache = false}},
      {"no-bank-order", {.storage = sparse, .bank_order = false}},
#ifdef LACUNA_HAS_CUDA
      {"stored-products", {.storage = sparse, .sparse_kernel = kernels::cuda::run_pass_with_stored_products}},
      {"no-tensor-cores", {.storage = sparse, .sparse_kernel = kernels::cuda::run_pass_without_tensor_cores}},
#endif
  };
}

struct Arguments {
  std::string entries;
  std::vector<std::string> only;
  std::size_t sweeps = 10;
};

void run(const Arguments& arguments) {
  const Problem problem = read_problem(arguments.entries);
  for (const Variant& variant : all_variants()) {
    if (!arguments.only.empty() && std::ranges::count(arguments.only, variant.name) == 0) continue;
    const Measurement result =
        measure(problem, {.backend = kernels::Backend::cuda, .rank = variant.rank, .tuning = variant.tuning},
                variant.sweep, arguments.sweeps);
    fmt::print(R"({{"variant": "{}", "ms_per_sweep": {:.4f}, "setup_ms": {:.1f}, "held_out_rmse": {:.6f}, )"
               R"("peak_bytes": {}, "imbalance": {:.3f}, "measured_imbalance": {:.3f}, )"
               R"("dense_entries": {}}})"
               "\n",
               variant.name, result.ms_per_sweep, result.setup_ms, result.held_out_rmse, result.peak_bytes,
               result.last_sweep.imbalance, result.last_sweep.measured_imbalance,
               result.last_sweep.dense_entries);
    std::fflush(stdout);
  }
}

}  // namespace

void add_ablations(CLI::App& program) {
  const auto arguments = std::make_shared<Arguments>();
  std::vector<std::string> names;
  for (const Variant& variant : all_variants()) names.push_back(variant.name);
  CLI::App& command =
      *program
           .add_subcommand("ablations", "Time GPU sweeps with each technique turned off; prints JSON Lines")
           ->alias("ideas");
  command.add_option("--entries", arguments->entries, "What `torch_als.py --dump` wrote")->required();
  command.add_option("--only", arguments->only, "The variants to run")
      ->delimiter(',')
      ->check(CLI::IsMember(names));
  command.add_option("--sweeps", arguments->sweeps, "Sweeps of each variant")
      ->check(CLI::Range(1, 1'000'000));
  command.callback([arguments] { run(*arguments); });
}

}  // namespace lacuna::bench
