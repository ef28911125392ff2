// Keeps the model within its memory budget, by leaving out the smallest pairs and the oldest bins.
#include <spdlog/spdlog.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "pipeline/engine/state.hpp"

namespace lacuna::pipeline {

namespace {

// A new pair takes a known one's place only if it is this many times as large, so that two do not take turns.
constexpr float displacing_ratio = 4;
// However many pairs the other measures have, each keeps this part of an equal share.
constexpr std::size_t least_share_divisor = 4;
constexpr float warning_hours = 6;

struct SizedSlot {
  float size = 0;
  std::uint32_t slot = 0;
  Pair pair;

  auto operator<=>(const SizedSlot&) const = default;
};

// The known pairs that may go, the least important first. Those of open incidents stay.
std::vector<SizedSlot> smallest_first(const MeasureState& own, const alerts::TrackedIncidents& incidents) {
  std::vector<bool> stays(own.frame().columns.value.size());
  for (const alerts::TrackedIncident& open : incidents.open) {
    for (const alerts::Member& member : open.members) {
      if (const std::uint32_t slot = own.frame().slot_of(member.pair); slot != no_slot) stays[slot] = true;
    }
  }
  std::vector<SizedSlot> known;
  for (const auto [pair, slot] : own.frame().pairs) {
    // In a mesh, a value is no measure of importance.
    const float size = own.is_mesh()
                           ? std::numeric_limits<float>::infinity()
                           : std::max(own.frame().columns.usual[slot], own.frame().columns.value[slot]);
    if (!stays[slot]) known.push_back({own.model.is_idle(slot) && !own.is_mesh() ? 0 : size, slot, pair});
  }
  std::ranges::sort(known);
  return known;
}

}  // namespace

ModelSize Engine::State::size() const {
  ModelSize size;
  for (const auto& [measure, own] : measures) {
    size.pairs += own.frame().pairs.size();
    size.entries += own.model.window().entries();
  }
  return size;
}

void Engine::State::shed_pairs(std::vector<Cell>& cells, MeasureState& own) {
  const std::size_t known = own.frame().pairs.size();
  const std::size_t others = size().pairs - known;
  const std::size_t most = std::max(budget.most_pairs() - std::min(others, budget.most_pairs()),
                                    budget.most_pairs() / measures.size() / least_share_divisor);
  if (known + cells.size() <= most || options.model.max_pairs <= most) return;
  std::vector<const Cell*> newcomers;
  auto next = own.frame().pairs.begin();
  for (const Cell& cell : cells) {
    while (next != own.frame().pairs.end() && next->pair < cell.pair) ++next;
    if (next == own.frame().pairs.end() || next->pair != cell.pair) newcomers.push_back(&cell);
  }
  if (known + newcomers.size() <= most) return;
  if (!own.is_mesh()) std::ranges::stable_sort(newcomers, std::greater{}, &Cell::value);
  const std::vector<SizedSlot> smallest = smallest_first(own, tracker.incidents());
  std::size_t taken = most - std::min(known, most);
  std::size_t gone = std::min(known - std::min(most, known), smallest.size());
  while (taken < newcomers.size() && gone < smallest.size() &&
         newcomers[taken]->value > displacing_ratio * smallest[gone].size) {
    ++taken;
    ++gone;
  }
  std::vector<Pair> left_out;
  for (const SizedSlot& small : std::span(smallest).first(gone)) {
    own.model.expire(small.slot);
    left_out.push_back(small.pair);
  }
  for (const Cell* cell : std::span(newcomers).subspan(taken)) left_out.push_back(cell->pair);
  std::ranges::sort(left_out);
  std::erase_if(cells, [&](const Cell& cell) { return std::ranges::binary_search(left_out, cell.pair); });
  memory.shed_pairs += left_out.size();
  warn_of_shedding("the smallest pairs are left out, also from the totals");
}

void Engine::State::shed_bins() {
  const ModelSize now = size();
  const std::size_t most = budget.most_entries(now.pairs);
  if (now.entries <= most) return;
  const double share = static_cast<double>(most) / static_cast<double>(now.entries);
  for (auto& [measure, own] : measures)
    memory.shed_bins += own.model.shorten_window(
        static_cast<std::size_t>(share * static_cast<double>(own.model.window().entries())));
  warn_of_shedding("the oldest bins leave the window early");
}

void Engine::State::warn_of_shedding(std::string_view remedy) {
  std::optional<BinIndex>& next = next_warnings[remedy];
  if (last_bin < next) return;
  next = last_bin.value_or(BinIndex{}) + scales.hours(warning_hours);
  spdlog::warn("the model has reached its budget of {} MiB (model.memory), so {}", budget.bytes() >> 20U,
               remedy);
}

}  // namespace lacuna::pipeline
