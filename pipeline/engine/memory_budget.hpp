// What the model costs in memory, and how much of it a budget has room for. docs/limits.md explains both.
#pragma once

#include <cstddef>
#include <cstdint>

#include "completion/options.hpp"
#include "core/time.hpp"

namespace lacuna::pipeline {

// Over all measures.
struct ModelSize {
  std::size_t pairs = 0;
  std::size_t entries = 0;  // of the window
};

// A share of the least of the machine's memory, its control group's limit and the process's own limits.
std::size_t automatic_memory_budget();

// For a process that analyses bins for a long time. Call it before any thread has begun.
void tune_allocator();

class MemoryBudget {
 public:
  MemoryBudget(BinGrid grid, const completion::Options& options);

  std::size_t bytes() const { return bytes_; }

  // The daemon's peak with a model of this size, which comes while it saves a checkpoint during a fresh fit.
  std::size_t peak_bytes(ModelSize size) const;

  // Pairs may take half of the budget, and the window has what they leave.
  std::size_t most_pairs() const;
  std::size_t most_entries(std::size_t pairs) const;

 private:
  std::size_t bytes_;
  std::size_t gpu_bytes_;
  std::size_t periods_;  // in the window; 0 without a tensor
};

}  // namespace lacuna::pipeline
