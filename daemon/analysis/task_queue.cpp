#include "daemon/analysis/task_queue.hpp"

#include <utility>

namespace lacuna::daemon {

void TaskQueue::start() {
  thread_ = std::thread([this] {
    try {
      work();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
  });
}

void TaskQueue::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

bool TaskQueue::offer(std::function<void()> task, std::size_t bytes) {
  {
    const std::scoped_lock lock(mutex_);
    if (bytes_ + bytes > limit_bytes_) return false;
    bytes_ += bytes;
    queue_.push_back({std::move(task), bytes});
  }
  changed_.notify_one();
  return true;
}

TaskQueue::Load TaskQueue::load() const {
  const std::scoped_lock lock(mutex_);
  if (!busy_since_) return {.tasks = queue_.size(), .bytes = bytes_};
  return {.tasks = queue_.size() + 1, .bytes = bytes_, .current_task = Clock::now() - *busy_since_};
}

void TaskQueue::check() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void TaskQueue::work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Task task = std::move(queue_.front());
    queue_.pop_front();
    busy_since_ = Clock::now();
    lock.unlock();
    std::exchange(task.run, nullptr)();
    lock.lock();
    bytes_ -= task.bytes;
    busy_since_.reset();
  }
}

}  // namespace lacuna::daemon
