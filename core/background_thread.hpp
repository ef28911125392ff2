// Runs tasks in turn on a thread that stays, which matters where they are many and short: a new thread has to
// fetch every page of its stack, and make its caches again.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <type_traits>
#include <utility>

namespace lacuna {

// The thread starts with the first task. Copies made after that share it, and the last of them waits for all
// the tasks.
class BackgroundThread {
 public:
  template <typename Task>
  auto run(Task task) {
    const auto packaged =
        std::make_shared<std::packaged_task<std::invoke_result_t<Task&>()>>(std::move(task));
    auto result = packaged->get_future();
    post([packaged] { (*packaged)(); });
    return result;
  }

 private:
  struct Pool;

  void post(std::function<void()> task);

  std::shared_ptr<Pool> pool_;
};

}  // namespace lacuna
