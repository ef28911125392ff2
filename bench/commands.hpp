// The subcommands of lacuna-bench, one to a file. Each adds itself to the program, with a callback that runs
// it.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace lacuna::bench {

void add_als(CLI::App& program);
void add_banks(CLI::App& program);
void add_correlation(CLI::App& program);
void add_ablations(CLI::App& program);
void add_pagerank(CLI::App& program);
void add_solvers(CLI::App& program);
void add_window(CLI::App& program);

}  // namespace lacuna::bench
