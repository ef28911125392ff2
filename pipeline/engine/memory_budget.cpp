#include "pipeline/engine/memory_budget.hpp"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include "completion/tensor/periods.hpp"

namespace lacuna::pipeline {
namespace {

constexpr struct MemoryCosts {
  // The program, its buffers and the store's cache.
  std::size_t fixed_bytes = std::size_t{48} << 20U;
  // A pair's filter, scores and estimates, their copy for a checkpoint, and that copy encoded.
  std::size_t pair_bytes = 7000;
  // An entry of the window, and one of the periods that the solver holds, on the host and on the GPU.
  std::size_t entry_bytes = 8;
  std::size_t period_entry_bytes = 56;
  std::size_t gpu_entry_bytes = 56;
  // The inputs and the readers need room too, and threads reserve address space that they never use.
  double automatic_share = 0.7;
  double address_space_share = 0.5;
  // Even the smallest budget keeps this much.
  ModelSize least_size{1000, 200'000};
} memory_costs;

// Of this process's control group and those above it, in either version of their files.
std::uint64_t control_group_limit() {
  std::uint64_t least = UINT64_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_first_version = line.find(":memory:") != std::string::npos;
    if (!is_first_version && !line.starts_with("0::")) continue;
    const std::filesystem::path root = is_first_version ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
    for (std::filesystem::path group = line.substr(line.find('/') + 1);; group = group.parent_path()) {
      for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
        if (std::uint64_t limit = 0; std::ifstream(root / group / file) >> limit)
          least = std::min(least, limit);
      }
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

double process_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return static_cast<double>(limit.rlim_cur);
}

std::size_t left_of(std::size_t bytes, std::size_t taken) {
  return bytes - std::min(taken, bytes);
}

}  // namespace

std::size_t automatic_memory_budget() {
  const double machine =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  return static_cast<std::size_t>(
      memory_costs.automatic_share *
      std::min({machine, static_cast<double>(control_group_limit()), process_limit(RLIMIT_DATA),
                memory_costs.address_space_share * process_limit(RLIMIT_AS)}));
}

// The allocator would otherwise keep the large blocks of each refit and checkpoint, in every thread's arena.
// It does keep blocks of a few megabytes, or each bin would have to fetch its pages anew. With an arena for
// every worker, the gaps between small blocks would grow with the number of cores.
void tune_allocator() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no thread has begun
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  mallopt(M_ARENA_MAX, 4);
  // NOLINTEND(concurrency-mt-unsafe)
}

MemoryBudget::MemoryBudget(BinGrid grid, const completion::Options& options)
    : bytes_(options.memory ? *options.memory : automatic_memory_budget()),
      gpu_bytes_(options.backend == kernels::Backend::cuda ? options.gpu_memory.value_or(SIZE_MAX)
                                                           : SIZE_MAX) {
  const TimeScales scales(grid, options.window);
  periods_ = options.rank == 0U
                 ? 0
                 : static_cast<std::size_t>(scales.window / completion::longest_period(scales)) + 1;
}

std::size_t MemoryBudget::peak_bytes(ModelSize size) const {
  return memory_costs.fixed_bytes + size.pairs * memory_costs.pair_bytes +
         size.entries * memory_costs.entry_bytes +
         std::min(size.entries, size.pairs * periods_) * memory_costs.period_entry_bytes;
}

std::size_t MemoryBudget::most_pairs() const {
  return std::max(left_of(bytes_, memory_costs.fixed_bytes) / 2 / memory_costs.pair_bytes,
                  memory_costs.least_size.pairs);
}

std::size_t MemoryBudget::most_entries(std::size_t pairs) const {
  const std::size_t room = left_of(bytes_, peak_bytes({.pairs = pairs}));
  // The periods have no more entries than the window, nor than they have cells.
  const std::size_t cells = pairs * periods_;
  const std::size_t on_host =
      std::max(room / (memory_costs.entry_bytes + memory_costs.period_entry_bytes),
               left_of(room, cells * memory_costs.period_entry_bytes) / memory_costs.entry_bytes);
  const std::size_t on_gpu = gpu_bytes_ / memory_costs.gpu_entry_bytes;
  return std::max(cells <= on_gpu ? on_host : std::min(on_host, on_gpu), memory_costs.least_size.entries);
}

}  // namespace lacuna::pipeline
