// Shares the turns of a loop between cores. How the turns are grouped never depends on the number of cores,
// so neither do results. Copies share their threads, so the loops of several callers take turns, and no loop
// may begin another.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace lacuna {

// A group of this many pairs, or blocks of them, takes long enough to be worth handing to another core.
inline constexpr std::size_t pairs_per_group = 512;
inline constexpr std::size_t blocks_per_group = 128;
inline constexpr std::size_t cells_per_group = 2048;   // that are only copied or checked
inline constexpr std::size_t lookups_per_group = 128;  // of pairs, each of which is searched for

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

  // The same for each turn. Once there are enough turns to share, smaller groups let the cores end together.
  template <typename Visit>
  void for_each(std::size_t turns, std::size_t group_size, const Visit& visit) const {
    for_groups(turns, turns > group_size ? (group_size + 3) / 4 : group_size,
               [&](std::size_t first, std::size_t end) {
                 for (std::size_t turn = first; turn < end; ++turn) visit(turn);
               });
  }

  template <typename Items, typename Test>
  bool any_of(const Items& items, const Test& test) const {
    std::atomic<bool> is_found = false;
    for_groups(items.size(), cells_per_group, [&](std::size_t first, std::size_t end) {
      if (std::ranges::any_of(std::span(items).subspan(first, end - first), test)) is_found = true;
    });
    return is_found;
  }

  // Calls add(turn, sums) for each turn, with `count` sums that begin at zero, and returns those. Each group
  // has sums of its own, which are added up in order by Sum's +=.
  template <typename Sum, typename Add>
  std::vector<Sum> sums(std::size_t turns, std::size_t count, const Add& add) const {
    const std::size_t group_size = std::max(pairs_per_group, 2 * count);
    std::vector<std::vector<Sum>> groups(std::max<std::size_t>((turns + group_size - 1) / group_size, 1));
    for_groups(turns, group_size, [&](std::size_t first, std::size_t end) {
      std::vector<Sum> own(count);
      for (std::size_t turn = first; turn < end; ++turn) add(turn, std::span(own));
      groups[first / group_size] = std::move(own);
    });
    std::vector<Sum> all = std::move(groups.front());
    all.resize(count);
    for_groups(count, pairs_per_group / groups.size() + 64, [&](std::size_t first, std::size_t end) {
      for (const std::vector<Sum>& own : std::span(groups).subspan(1)) {
        for (std::size_t index = first; index < end; ++index) all[index] += own[index];
      }
    });
    return all;
  }

  // Calls add(turn, list) for each turn, and returns all that was added to the list, in the order of the
  // turns.
  template <typename Item, typename Add>
  std::vector<Item> collect(std::size_t turns, const Add& add) const {
    std::vector<std::vector<Item>> groups(turns / pairs_per_group + 1);
    for_groups(turns, pairs_per_group, [&](std::size_t first, std::size_t end) {
      std::vector<Item> own;
      for (std::size_t turn = first; turn < end; ++turn) add(turn, own);
      groups[first / pairs_per_group] = std::move(own);
    });
    std::vector<Item> all;
    for (const std::vector<Item>& own : groups) all.insert(all.end(), own.begin(), own.end());
    return all;
  }

 private:
  Run run_;
};

}  // namespace lacuna
