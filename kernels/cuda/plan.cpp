#include "kernels/cuda/plan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cuda/bank_order.hpp"

namespace lacuna::kernels::cuda {
namespace {

// The model of cost, whose unit is a tile. Measured time is left out so that sweeps repeat bit for bit.
constexpr float segment_cost = 1;
constexpr float row_cost = 6;
// Of n tiles that are ordered together, the entries of about 2√n find no conflict-free place.
constexpr float conflict_cost_per_root = 1.5F;

constexpr std::size_t min_tiles_per_warp = 8;
constexpr std::size_t chunks_per_block = 128;

Segment slice(Segment segment, std::uint32_t first, std::uint32_t count) {
  segment.tiles += first;
  segment.count = count;
  return segment;
}

// Adds a piece to the newest warp, as part of its last run if it can be.
void extend(Plan& plan, const Segment& piece) {
  if (plan.runs.size() > plan.warp_starts.back()) {
    Run& last = plan.runs.back();
    if (last.row == piece.row && last.shift == piece.shift && last.tiles + last.count == piece.tiles &&
        last.count + piece.count <= max_tiles_per_sum) {
      last.count += piece.count;
      return;
    }
  }
  plan.runs.push_back({piece});
}

// Cuts one block's chunks into warps of equal cost, to the nearest tile.
void share_among_warps(Plan& plan, std::span<const Segment> pieces, std::span<const float> costs,
                       std::uint32_t warps) {
  const double share = std::accumulate(costs.begin(), costs.end(), 0.0) / warps;
  const std::size_t first_warp = plan.warp_starts.size() - 1;
  std::uint32_t warp = 0;
  double given = 0;
  for (std::size_t chunk = 0; chunk < pieces.size(); ++chunk) {
    const Segment& piece = pieces[chunk];
    const double tile_cost = costs[chunk] / static_cast<double>(piece.count);
    for (std::uint32_t first = 0; first < piece.count;) {
      const double left = piece.count - first;
      const double room = warp + 1 < warps ? std::round((share * (warp + 1) - given) / tile_cost) : left;
      if (room < 1) {
        plan.warp_starts.push_back(plan.runs.size());
        ++warp;
        continue;
      }
      const auto count = static_cast<std::uint32_t>(std::min(room, left));
      extend(plan, slice(piece, first, count));
      first += count;
      given += count * tile_cost;
    }
  }
  plan.warp_starts.resize(first_warp + warps + 1, plan.runs.size());
}

// A warp's sum ends with its row, with its runs, or before it grows too long.
// Warps are taken in groups of `sharing_warps`.
void number_partials(Plan& plan, std::uint32_t rows, std::uint32_t sharing_warps) {
  plan.row_starts.assign(std::size_t{rows} + 1, 0);
  std::uint32_t partials = 0;
  std::uint32_t tiles = 0;
  const Run* last = nullptr;  // of an earlier warp in the group
  for (std::size_t warp = 0; warp + 1 < plan.warp_starts.size(); ++warp) {
    if (warp % sharing_warps == 0) last = nullptr;
    const std::size_t end = plan.warp_starts[warp + 1];
    std::uint32_t summed = 0;
    for (std::size_t index = plan.warp_starts[warp]; index < end; ++index) {
      Run& run = plan.runs[index];
      run.tiles_before = tiles;
      tiles += run.count;
      summed += run.count;
      const Run* next = index + 1 < end ? &plan.runs[index + 1] : nullptr;
      if (next != nullptr && next->row == run.row && summed + next->count <= max_tiles_per_sum) continue;
      const bool is_shared = next == nullptr && last != nullptr && last->row == run.row;
      run.partial = is_shared ? last->partial : partials++;
      if (!is_shared) ++plan.row_starts[run.row + 1];
      if (next == nullptr) last = &run;
      summed = 0;
    }
  }
  std::partial_sum(plan.row_starts.begin(), plan.row_starts.end(), plan.row_starts.begin());
}

}  // namespace

// The pieces that move between blocks whole.
struct Planner::Chunks {
  std::vector<Segment> pieces;
  std::vector<float> costs;

  Chunks(std::span<const Segment> segments, std::uint32_t max_tiles, PassTraits traits) {
    for (const Segment& segment : segments) {
      const bool new_row = pieces.empty() || pieces.back().row != segment.row;
      float overhead = segment_cost + (new_row ? row_cost : 0);
      const auto ordered_together = static_cast<float>(std::min(segment.count, bank_order_tiles));
      const float tile_cost =
          1 + (traits.is_bank_ordered ? conflict_cost_per_root / std::sqrt(ordered_together) : 0);
      for (std::uint32_t first = 0; first < segment.count; first += max_tiles) {
        pieces.push_back(slice(segment, first, std::min(max_tiles, segment.count - first)));
        costs.push_back(static_cast<float>(pieces.back().count) * tile_cost + overhead);
        overhead = 0;
      }
    }
  }
};

Planner::Planner(Balancing balancing, std::uint32_t max_blocks, std::uint32_t warps_per_block)
    : balancing_(balancing), max_blocks_(max_blocks), warps_per_block_(warps_per_block), balancer_(1) {}

std::vector<std::uint32_t> Planner::partition(const Chunks& chunks, std::uint32_t blocks) {
  if (balancing_ == Balancing::row_per_block) {
    std::vector<std::uint32_t> boundaries{0};
    for (std::size_t chunk = 1; chunk < chunks.pieces.size(); ++chunk) {
      if (chunks.pieces[chunk].row != chunks.pieces[chunk - 1].row) boundaries.push_back(chunk);
    }
    boundaries.push_back(chunks.pieces.size());
    return boundaries;
  }
  if (balancer_.boundaries().size() != blocks + 1) balancer_ = HeatBalancer(blocks);
  if (balancing_ == Balancing::heat) {
    balancer_.conduct(chunks.costs);
  } else {
    std::vector<float> sizes(chunks.pieces.size());
    std::ranges::transform(chunks.pieces, sizes.begin(), &Segment::count);
    balancer_.conduct(sizes);
  }
  return {balancer_.boundaries().begin(), balancer_.boundaries().end()};
}

Plan Planner::plan(std::span<const Segment> segments, std::uint32_t rows, PassTraits traits) {
  Plan plan{.warp_starts = {0}};
  for (const Segment& segment : segments) plan.tiles += segment.count;
  const std::size_t blocks =
      std::clamp<std::size_t>(plan.tiles / (min_tiles_per_warp * warps_per_block_), 1, max_blocks_);
  const Chunks chunks(segments,
                      std::clamp<std::size_t>(plan.tiles / (blocks * chunks_per_block), 1, max_tiles_per_sum),
                      traits);

  const std::vector<std::uint32_t> boundaries = partition(chunks, blocks);
  plan.blocks = boundaries.size() - 1;
  plan.imbalance = imbalance(chunks.costs, boundaries);
  for (std::uint32_t block = 0; block < plan.blocks; ++block) {
    const std::size_t first = boundaries[block];
    const std::size_t count = boundaries[block + 1] - first;
    share_among_warps(plan, std::span(chunks.pieces).subspan(first, count),
                      std::span(chunks.costs).subspan(first, count), warps_per_block_);
  }
  number_partials(plan, rows, traits.shares_last_sums ? warps_per_block_ : 1);
  return plan;
}

}  // namespace lacuna::kernels::cuda
