// The options of the subcommands that run a solver on a dumped problem.
#pragma once

#include <cstddef>
#include <string>

#include "bench/commands.hpp"
#include "kernels/solver.hpp"

namespace lacuna::bench {

struct SolverArguments {
  // The command keeps pointers into this object.
  void add_to(CLI::App& command) {
    command.add_option("--entries", entries, "What `torch_als.py --dump` wrote")->required();
    command.add_option("--rank", solver.rank, "Columns of each factor; FILE.start is used if it has as many")
        ->check(CLI::Range(std::size_t{1}, kernels::max_rank));
    command.add_option("--sweeps", sweeps, "Sweeps or epochs to run; the median time is reported")
        ->check(CLI::Range(1, 1'000'000));
    command.add_option("--backend", backend, "Where to solve")->check(CLI::IsMember({"auto", "cuda", "cpu"}));
    command.add_option("--threads", solver.threads, "CPU threads; 0 takes every core")
        ->check(CLI::Range(0, 4096));
  }

  // With the back end decided.
  kernels::SolverOptions options() const {
    kernels::SolverOptions chosen = solver;
    const bool on_gpu = backend == "cuda" || (backend == "auto" && kernels::probe_gpu().usable);
    chosen.backend = on_gpu ? kernels::Backend::cuda : kernels::Backend::cpu;
    return chosen;
  }

  std::string entries;
  std::string backend = "auto";
  kernels::SolverOptions solver{.rank = 32};
  std::size_t sweeps = 10;
};

}  // namespace lacuna::bench
