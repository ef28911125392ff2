// The solver's threads, and how work is shared among them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <thread>
#include <vector>

#include "kernels/balancer.hpp"
#include "kernels/cpu/memory.hpp"

namespace lacuna::kernels::cpu {

// A request for 0 threads is for one on every core.
std::size_t thread_count(std::size_t requested);

// Does one chunk of work. `worker` is below Team::size(), and names scratch memory that is the task's alone.
using Task = std::function<void(std::size_t chunk, std::size_t worker)>;

// The calling thread and size() − 1 others. Each begins on its own part and then helps with the rest, so a
// thread that the system has taken away holds up one chunk at most. Idle threads soon sleep.
class Team {
 public:
  explicit Team(std::size_t threads);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  std::size_t size() const { return parts_.size(); }

  // Runs every chunk of a partition into size() parts. If tasks throw, one of their exceptions is passed on.
  void run(std::span<const std::uint32_t> boundaries, const Task& task);

  // The same for chunks of like cost. `cycles` is a rough cost of them all: little work is not shared.
  void for_each(std::size_t chunks, double cycles, const Task& task);

  // The time spent on a part's chunks in the last run, by whichever threads.
  float seconds(std::size_t part) const { return parts_[part].seconds; }

 private:
  struct alignas(line_bytes) Part {
    std::atomic<std::uint32_t> next = 0;
    std::uint32_t end = 0;
    std::atomic<float> seconds = 0;
  };

  void serve(std::size_t worker);
  void work(std::size_t worker);
  void stop();

  std::vector<Part> parts_;
  std::vector<std::uint32_t> even_boundaries_;
  const Task* task_ = nullptr;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
  alignas(line_bytes) std::atomic<std::uint32_t> round_ = 0;
  std::atomic<bool> open_ = false;
  std::atomic<bool> stopping_ = false;
  alignas(line_bytes) std::atomic<std::uint32_t> helping_ = 0;
  std::vector<std::jthread> threads_;
};

// A loop over chunks of unlike cost that recurs in every sweep, and so keeps its partition.
class BalancedLoop {
 public:
  explicit BalancedLoop(Team& team) : team_(team), balancer_(team.size()) {}

  // Returns the time of the hottest part over the mean.
  double run(std::span<const float> chunk_cycles, const Task& task);

 private:
  Team& team_;
  HeatBalancer balancer_;
  std::vector<float> measured_;
};

}  // namespace lacuna::kernels::cpu
