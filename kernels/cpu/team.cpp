#include "kernels/cpu/team.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <utility>

#ifdef __SSE2__
#include <pmmintrin.h>
#endif

namespace lacuna::kernels::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the gap between two passes of a sweep or of a bin.
constexpr auto spin_time = std::chrono::microseconds(300);

// Sharing less work than this takes longer than doing it.
constexpr double min_shared_cycles = 30'000;

#ifdef __SSE2__
// A ridge shrinks unused components through the subnormal numbers, on which x86 is a hundred times slower.
class FlushSubnormals {
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  unsigned saved_ = _mm_getcsr();
};
#else
struct FlushSubnormals {};
#endif

void pause_briefly() {
#ifdef __SSE2__
  _mm_pause();
#endif
}

std::uint32_t await_change(const std::atomic<std::uint32_t>& value, std::uint32_t old, void (*idle)()) {
  const auto deadline = Clock::now() + spin_time;
  while (value == old && Clock::now() < deadline) idle();
  value.wait(old);
  return value;
}

}  // namespace

std::size_t thread_count(std::size_t requested) {
  return requested > 0 ? requested : std::max(1U, std::thread::hardware_concurrency());
}

Team::Team(std::size_t threads) : parts_(thread_count(threads)), even_boundaries_(size() + 1) {
  try {
    for (std::size_t worker = 1; worker < size(); ++worker)
      threads_.emplace_back([=, this] { serve(worker); });
  } catch (...) {
    stop();
    throw;
  }
}

Team::~Team() {
  stop();
}

void Team::stop() {
  stopping_ = true;
  ++round_;
  round_.notify_all();
}

void Team::run(std::span<const std::uint32_t> boundaries, const Task& task) {
  for (std::size_t part = 0; part < size(); ++part) {
    parts_[part].next.store(boundaries[part], std::memory_order_relaxed);
    parts_[part].end = boundaries[part + 1];
    parts_[part].seconds.store(0, std::memory_order_relaxed);
  }
  task_ = &task;
  open_ = true;
  ++round_;
  round_.notify_all();
  work(0);
  // Every chunk is taken. A thread that wakes only now finds the round closed, and is not waited for.
  open_ = false;
  for (std::uint32_t helping = helping_; helping > 0;)
    helping = await_change(helping_, helping, pause_briefly);
  if (failure_) {
    failed_.clear();
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

void Team::for_each(std::size_t chunks, double cycles, const Task& task) {
  if (size() == 1 || chunks <= 1 || cycles < min_shared_cycles) {
    [[maybe_unused]] const FlushSubnormals flush;
    for (std::size_t chunk = 0; chunk < chunks; ++chunk) task(chunk, 0);
    return;
  }
  for (std::size_t b = 0; b <= size(); ++b) even_boundaries_[b] = divide_up(chunks * b, size());
  run(even_boundaries_, task);
}

void Team::serve(std::size_t worker) {
  // Between rounds, a thread with work to do may have the core.
  for (std::uint32_t round = 0; !stopping_; round = await_change(round_, round, std::this_thread::yield)) {
    ++helping_;
    if (open_) work(worker);
    if (--helping_ == 0) helping_.notify_one();
  }
}

void Team::work(std::size_t worker) {
  [[maybe_unused]] const FlushSubnormals flush;
  try {
    for (std::size_t step = 0; step < size(); ++step) {
      Part& part = parts_[(worker + step) % size()];
      if (part.next >= part.end) continue;
      const auto start = Clock::now();
      for (std::uint32_t chunk = part.next++; chunk < part.end; chunk = part.next++) (*task_)(chunk, worker);
      part.seconds += std::chrono::duration<float>(Clock::now() - start).count();
    }
  } catch (...) {
    if (!failed_.test_and_set()) failure_ = std::current_exception();
  }
}

double BalancedLoop::run(std::span<const float> chunk_cycles, const Task& task) {
  const double cycles = std::reduce(chunk_cycles.begin(), chunk_cycles.end(), 0.0);
  if (team_.size() == 1 || cycles < min_shared_cycles) {
    team_.for_each(chunk_cycles.size(), cycles, task);
    return 1;
  }
  balancer_.conduct(chunk_cycles, measured_);
  team_.run(balancer_.boundaries(), task);
  measured_.resize(team_.size());
  for (std::size_t part = 0; part < team_.size(); ++part) measured_[part] = team_.seconds(part);
  const double mean =
      std::reduce(measured_.begin(), measured_.end(), 0.0) / static_cast<double>(team_.size());
  return mean > 0 ? std::ranges::max(measured_) / mean : 1;
}

}  // namespace lacuna::kernels::cpu
