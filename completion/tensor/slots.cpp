#include "completion/tensor/slots.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <iterator>
#include <memory>
#include <utility>

#include "core/pair_order.hpp"

namespace lacuna::completion {

namespace {

// Far above any rate, and low enough for a float to hold its square.
constexpr double largest_value = 1e17;

}  // namespace

std::vector<Cell> take_totals(std::vector<Cell>& cells) {
  std::vector<Cell> totals;
  std::ranges::copy_if(cells, std::back_inserter(totals), is_total);
  if (!totals.empty()) std::erase_if(cells, is_total);
  return totals;
}

std::vector<Cell> NodeSlots::admit(const ClosedBin& bin, std::span<const Cell> cells, const Workers& workers,
                                   std::vector<Cell> room) {
  const auto is_usable = [](const Cell& cell) { return std::isfinite(cell.value) && cell.value >= 0; };
  // These two are by the bin's numbers for its nodes, and have a last place for any_node.
  const std::size_t named = bin.nodes->size();
  std::vector<std::atomic<bool>> is_used(named + 1);
  std::vector<NodeId> slots(named + 1, any_node);
  const auto place_of = [named](NodeId node) { return std::min(index_of(node), named); };
  const auto use = [&](NodeId node) {
    std::atomic<bool>& mark = is_used[place_of(node)];
    if (!mark.load(std::memory_order_relaxed)) mark.store(true, std::memory_order_relaxed);
  };
  workers.for_each(cells.size(), cells_per_group, [&](std::size_t index) {
    if (!is_usable(cells[index])) return;
    use(cells[index].pair.origin);
    use(cells[index].pair.destination);
  });
  workers.for_each(named, lookups_per_group, [&](std::size_t node) {
    if (is_used[node]) slots[node] = find((*bin.nodes)[node]).value_or(any_node);
  });
  // New nodes get their slots in the bin's own order, so that its cells mostly stay in order.
  for (std::size_t node = 0; node < named; ++node) {
    if (is_used[node])
      slots[node] =
          slots[node] == any_node ? admit((*bin.nodes)[node], bin.index) : seen(slots[node], bin.index);
  }

  const auto has_room = [&](NodeId node) { return node == any_node || slots[index_of(node)] != any_node; };
  const auto slots_of = [&](Pair pair) {
    return Pair{slots[place_of(pair.origin)], slots[place_of(pair.destination)]};
  };
  std::vector<Cell> admitted = std::move(room);
  admitted.resize(cells.size());
  std::atomic<bool> has_refused = false;
  std::atomic<bool> is_ascending = true;
  workers.for_groups(admitted.size(), cells_per_group, [&](std::size_t first, std::size_t end) {
    std::uint64_t before = first > 0 ? slots_of(cells[first - 1].pair).key() : 0;
    bool ascends = true;
    for (std::size_t index = first; index < end; ++index) {
      const Cell& given = cells[index];
      const bool is_taken =
          is_usable(given) && has_room(given.pair.origin) && has_room(given.pair.destination);
      if (!is_taken) has_refused = true;
      const Pair pair = slots_of(given.pair);
      Cell& cell = admitted[index] = given;
      cell.pair = pair;
      cell.value = is_taken ? std::min(given.value, largest_value) : -1;
      ascends &= std::exchange(before, pair.key()) <= pair.key();
    }
    if (!ascends) is_ascending = false;
  });
  if (has_refused) std::erase_if(admitted, [](const Cell& cell) { return cell.value < 0; });
  if (is_ascending) return admitted;
  return sorted_by_pair(std::move(admitted), size(), &Cell::pair);
}

NodeId NodeSlots::admit(const std::string& name, BinIndex bin) {
  if (const std::optional<NodeId> slot = find(name)) return seen(*slot, bin);
  if (free_.empty()) {
    if (nodes_.size() == max_nodes) return any_node;
    free_.push_back(NodeId{static_cast<std::uint32_t>(nodes_.size())});
    nodes_.emplace_back();
  }
  const NodeId slot = free_.back();
  free_.pop_back();
  nodes_[index_of(slot)] = {name, bin, bin};
  slots_.emplace(name, slot);
  names_.reset();
  return slot;
}

NodeId NodeSlots::seen(NodeId slot, BinIndex bin) {
  BinIndex& last_seen = nodes_[index_of(slot)].last_seen;
  last_seen = std::max(last_seen, bin);
  return slot;
}

std::vector<NodeId> NodeSlots::retire_before(BinIndex bin) {
  const std::ptrdiff_t were_free = std::ssize(free_);
  // The list is much quicker to go through than the map. Its free slots are all old.
  if (std::ranges::count_if(nodes_, [&](const Node& node) { return node.last_seen < bin; }) == were_free)
    return {};
  std::erase_if(slots_, [&](const auto& named) {
    const bool gone = nodes_[index_of(named.second)].last_seen < bin;
    if (gone) free_.push_back(named.second);
    return gone;
  });
  return {free_.begin() + were_free, free_.end()};
}

void NodeSlots::rename(NodeId slot, const std::string& name) {
  slots_.erase(std::exchange(nodes_[index_of(slot)].name, name));
  slots_.emplace(name, slot);
  names_.reset();
}

std::optional<NodeId> NodeSlots::find(const std::string& name) const {
  const auto found = slots_.find(name);
  return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<BinIndex> NodeSlots::first_seen() const {
  std::vector<BinIndex> bins(nodes_.size());
  std::ranges::transform(nodes_, bins.begin(), &Node::first_seen);
  return bins;
}

NodeNames NodeSlots::names() {
  if (!names_) {
    std::vector<std::string> list;
    list.reserve(nodes_.size());
    for (const Node& node : nodes_) list.push_back(node.name);
    names_ = std::make_shared<const std::vector<std::string>>(std::move(list));
  }
  return names_;
}

std::vector<std::uint32_t> PairSlots::admit(std::span<const Cell> cells, BinIndex bin,
                                            const Workers& workers) {
  std::vector<std::uint32_t> slots(cells.size());
  std::atomic<bool> has_new = false;
  workers.for_groups(cells.size(), cells_per_group, [&](std::size_t first, std::size_t end) {
    auto next = std::ranges::lower_bound(known_, key_of(cells[first].pair), {}, &Known::key);
    for (std::size_t index = first; index < end; ++index) {
      const PairKey key = key_of(cells[index].pair);
      while (next != known_.end() && next->key < key) ++next;
      if (next != known_.end() && next->key == key) {
        last_seen_[slots[index] = next++->slot] = bin;
      } else {
        slots[index] = no_slot;
        has_new.store(true, std::memory_order_relaxed);
      }
    }
  });
  if (!has_new) return slots;

  const std::size_t old_count = known_.size();
  for (std::size_t index = 0; index < cells.size() && !is_full(); ++index) {
    if (slots[index] != no_slot) continue;
    slots[index] = take_slot();
    known_.push_back({key_of(cells[index].pair), slots[index]});
    last_seen_[slots[index]] = bin;
  }
  std::ranges::inplace_merge(known_, known_.begin() + static_cast<std::ptrdiff_t>(old_count), {},
                             &Known::key);
  return slots;
}

std::uint32_t PairSlots::take_slot() {
  if (!free_.empty()) {
    const std::uint32_t slot = free_.back();
    free_.pop_back();
    return slot;
  }
  last_seen_.emplace_back();
  return static_cast<std::uint32_t>(capacity() - 1);
}

std::vector<std::uint32_t> PairSlots::retire_before(BinIndex bin, BinIndex newest) {
  std::vector<std::uint32_t> retired;
  if (bin <= none_before_) return retired;
  none_before_ = newest;
  std::erase_if(known_, [&](const Known& pair) {
    const bool gone = last_seen_[pair.slot] < bin;
    if (gone) retired.push_back(pair.slot);
    if (!gone) none_before_ = std::min(*none_before_, last_seen_[pair.slot]);
    return gone;
  });
  free_.insert(free_.end(), retired.begin(), retired.end());
  return retired;
}

}  // namespace lacuna::completion
