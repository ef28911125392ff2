#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "config/config.hpp"
#include "ingest/mapping/mapping.hpp"
#include "pipeline/engine/memory_budget.hpp"

namespace lacuna::cli {
namespace {

// On the disk, for a cell of the window and for a reading of the history; docs/state.md has the measurements.
constexpr double stored_cell_bytes = 8;
constexpr double stored_reading_bytes = 6.5;

std::string in_units(double bytes) {
  constexpr double gib = 1U << 30U;
  return bytes < gib ? fmt::format("{:.0f} MiB", bytes / (1U << 20U))
                     : fmt::format("{:.1f} GiB", bytes / gib);
}

void print_needs(const daemon::Options& options) {
  const bool has_flows = options.flows.mapping || !options.receiver.addresses.empty();
  const std::size_t nodes =
      options.flows.mapping ? options.flows.mapping->nodes()->size() : options.flows.automatic_nodes + 1;
  // Flows give bytes and packets. How many pairs will be posted, or made by patterns, is not known.
  const bool knows_nodes = has_flows && !(options.flows.mapping && options.flows.mapping->needs_names());
  const std::size_t pairs = knows_nodes ? 2 * std::min(nodes * nodes, options.model.max_pairs) : 10'000;
  const BinGrid grid = options.timing().grid;
  const std::size_t entries = pairs * static_cast<std::size_t>(options.model.window / grid.width);
  const double readings =
      static_cast<double>(pairs) * static_cast<double>(options.state.history / grid.width);
  const pipeline::MemoryBudget budget(grid, options.model);
  const std::size_t peak = budget.peak_bytes({pairs, entries});
  fmt::print(
      "{}, the model needs {} of memory, and its state {} of disk.\n",
      knows_nodes ? fmt::format("If all pairs of its {} nodes are busy", nodes) : "With 10,000 busy pairs",
      in_units(static_cast<double>(peak)),
      in_units(stored_cell_bytes * static_cast<double>(entries) + stored_reading_bytes * readings));
  fmt::print("Its memory budget is {}{}.{}\n", in_units(static_cast<double>(budget.bytes())),
             options.model.memory ? "" : " on this machine",
             peak > budget.bytes() ? " Beyond that it sheds the oldest bins and the smallest pairs." : "");
}

}  // namespace

void check_config(const std::string& file) {
  const daemon::Options options = config::load(file);
  fmt::print("{} is valid: {} bins, a window of {}, HTTP on {}\n", file,
             format_duration(options.bin.value_or(daemon::default_bin)),
             format_duration(options.model.window), options.http.text());
  if (options.cluster.role != daemon::Role::edge) print_needs(options);
}

}  // namespace lacuna::cli
