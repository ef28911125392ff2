// Sorting by pair, in time that follows the number of things sorted.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <vector>

#include "core/node.hpp"

namespace lacuna {

// By origin and then destination, among this many nodes and then any_node. Items of one pair keep their
// order.
template <typename Item, typename PairOf>
std::vector<Item> sorted_by_pair(std::vector<Item> items, std::size_t nodes, PairOf pair_of) {
  std::vector<Item> sorted(items.size());
  for (const auto end : {&Pair::destination, &Pair::origin}) {
    const auto node_of = [&](const Item& item) {
      return std::min(index_of(std::invoke(pair_of, item).*end), nodes);
    };
    std::vector<std::size_t> starts(nodes + 1);
    for (const Item& item : items) ++starts[node_of(item)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::size_t{0});
    for (const Item& item : items) sorted[starts[node_of(item)]++] = item;
    items.swap(sorted);
  }
  return items;
}

}  // namespace lacuna
