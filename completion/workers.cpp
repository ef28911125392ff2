#include "completion/workers.hpp"

#include <limits>
#include <memory>
#include <optional>

#include "kernels/cpu/team.hpp"

namespace lacuna::completion {

Workers make_workers(std::size_t threads) {
  return Workers([threads, team = std::make_shared<std::optional<kernels::cpu::Team>>()](
                     std::size_t groups, const std::function<void(std::size_t)>& task) {
    kernels::cpu::Team& own = team->has_value() ? **team : team->emplace(threads);
    own.for_each(groups, std::numeric_limits<double>::infinity(),
                 [&](std::size_t group, std::size_t /*worker*/) { task(group); });
  });
}

}  // namespace lacuna::completion
