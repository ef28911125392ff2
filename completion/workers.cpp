#include "completion/workers.hpp"

#include <limits>
#include <memory>
#include <mutex>
#include <optional>

#include "kernels/cpu/team.hpp"

namespace lacuna::completion {

Workers make_workers(std::size_t threads) {
  struct Shared {
    std::mutex mutex;
    std::optional<kernels::cpu::Team> team;
  };
  return Workers([threads, shared = std::make_shared<Shared>()](
                     std::size_t groups, const std::function<void(std::size_t)>& task) {
    const std::scoped_lock lock(shared->mutex);
    if (!shared->team) shared->team.emplace(threads);
    shared->team->for_each(groups, std::numeric_limits<double>::infinity(),
                           [&](std::size_t group, std::size_t /*worker*/) { task(group); });
  });
}

}  // namespace lacuna::completion
