// Shares the turns of a loop between cores. How the turns are grouped never depends on the number of cores,
// so neither do results. It is for one thread at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>

namespace lacuna {

// A group of this many blocks of pairs takes long enough to be worth handing to another core.
inline constexpr std::size_t blocks_per_group = 128;

class Workers {
 public:
  // Calls `task` once for each group below `groups`, in any order and on any thread.
  using Run = std::function<void(std::size_t groups, const std::function<void(std::size_t)>& task)>;

  Workers() = default;  // does everything on the caller's thread
  explicit Workers(Run run) : run_(std::move(run)) {}

  // Calls visit(first, end) for each group of `group_size` turns, of which the last may be shorter.
  template <typename Visit>
  void for_groups(std::size_t turns, std::size_t group_size, const Visit& visit) const {
    const std::size_t groups = (turns + group_size - 1) / group_size;
    const auto task = [&](std::size_t group) {
      visit(group * group_size, std::min((group + 1) * group_size, turns));
    };
    if (groups > 1 && run_) {
      run_(groups, task);
      return;
    }
    for (std::size_t group = 0; group < groups; ++group) task(group);
  }

  template <typename Visit>
  void for_each(std::size_t turns, std::size_t group_size, const Visit& visit) const {
    for_groups(turns, group_size, [&](std::size_t first, std::size_t end) {
      for (std::size_t turn = first; turn < end; ++turn) visit(turn);
    });
  }

 private:
  Run run_;
};

}  // namespace lacuna
