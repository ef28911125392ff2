#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace lacuna::daemon {

// A thread that runs tasks in order, from a queue that is bounded by the memory that they hold.
class TaskQueue {
 public:
  using Clock = std::chrono::steady_clock;

  explicit TaskQueue(std::size_t limit_bytes) : limit_bytes_(limit_bytes) {}
  ~TaskQueue() { stop(); }
  TaskQueue(const TaskQueue&) = delete;
  TaskQueue& operator=(const TaskQueue&) = delete;

  void start();

  // Runs what is queued, then ends the thread.
  void stop();

  // Never waits. False if there is no room.
  bool offer(std::function<void()> task, std::size_t bytes);

  struct Load {
    std::size_t tasks = 0;  // waiting or running
    std::size_t bytes = 0;
    Clock::duration current_task{};  // how long it has been running
  };
  Load load() const;

  // Rethrows the exception that a task let out, if one has. No task runs after that one.
  void check() const;

 private:
  struct Task {
    std::function<void()> run;
    std::size_t bytes;
  };

  void work();

  std::size_t limit_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> queue_;
  std::size_t bytes_ = 0;
  std::optional<Clock::time_point> busy_since_;
  std::exception_ptr failure_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace lacuna::daemon
