#include "completion/gaps/peers.hpp"

#include <algorithm>
#include <utility>

namespace lacuna::completion {

namespace {

using namespace lanes;

constexpr struct PeerTuning {
  // A value counts up to this many spreads, and up to this in the logarithm.
  float most_spreads = 8;
  float most_value = 3;
  // No pair is trusted as if its variance were less than this, in the logarithm.
  float least_variance = 0.005F;
} peer_tuning;

}  // namespace

Lanes Peers::value_told(Lanes value, Lanes seen, Lanes expected, Lanes spread) {
  return clip(seen > 0 ? value : expected, min(peer_tuning.most_spreads * spread, peer_tuning.most_value));
}

// A few values may agree by chance, so 1 / their number is added to the variance.
Lanes Peers::weight_of(Lanes spread, Lanes values) {
  return values / (values * (square(spread) + peer_tuning.least_variance) + 1);
}

void Peers::set_pairs(std::span<const PairSlot> ascending, std::size_t blocks, const Workers& workers) {
  relations_.resize(blocks);
  pair_count_ = ascending.size();
  const auto note_if_new = [&](std::size_t index, std::vector<std::pair<PairSlot, std::uint32_t>>& list) {
    const auto [pair, slot] = ascending[index];
    if (relations_[slot / lane_count].origin_totals[slot % lane_count] == total_index(out_of(pair))) return;
    const auto back = std::ranges::lower_bound(ascending, reverse_of(pair), {}, &PairSlot::pair);
    const bool has_reverse = back != ascending.end() && back->pair == reverse_of(pair) && back->slot != slot;
    list.emplace_back(ascending[index], has_reverse ? back->slot : no_slot);
  };
  for (const auto& [added, reverse_slot] :
       workers.collect<std::pair<PairSlot, std::uint32_t>>(ascending.size(), note_if_new)) {
    const auto [pair, slot] = added;
    Relations& own = relations_[slot / lane_count];
    own.origin_totals[slot % lane_count] = total_index(out_of(pair));
    own.destination_totals[slot % lane_count] = total_index(into(pair));
    own.reverse_slots[slot % lane_count] = reverse_slot;
    if (reverse_slot != no_slot)
      relations_[reverse_slot / lane_count].reverse_slots[reverse_slot % lane_count] = slot;
    nodes_ = std::max(nodes_, index_of(std::max(pair.origin, pair.destination)) + 1);
  }
}

void Peers::set_weights(std::vector<Lanes> weights, const Loadings& loadings, const Workers& workers) {
  weights_ = std::move(weights);
  const std::vector<Lanes> ones(weights_.size(), all(1));
  total_weights_ = totals_of(ones, ones, workers);
  tensor_ = CrossPrediction(loadings, weights_, workers);
}

std::vector<Peers::Total> Peers::totals_of(std::span<const Lanes> told, std::span<const Lanes> seen,
                                           const Workers& workers) const {
  return workers.sums<Total>(told.size(), total_count(nodes_), [&](std::size_t block, std::span<Total> sums) {
    const Lanes values = weights_[block] * told[block];
    const Lanes seen_weights = weights_[block] * seen[block];
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      sums[relations_[block].origin_totals[lane]] += {values[lane], seen_weights[lane]};
      sums[relations_[block].destination_totals[lane]] += {values[lane], seen_weights[lane]};
    }
    sums[total_index(whole_network)] += {sum(values), sum(seen_weights)};
  });
}

Peers::Bin Peers::add_up(std::span<const Lanes> told, std::span<const Lanes> seen, const Loadings& loadings,
                         const Workers& workers) const {
  return {tensor_.time_row(loadings, told, weights_, workers), totals_of(told, seen, workers)};
}

Peers::Block Peers::of(std::size_t block, const Bin& bin, Lanes told, Lanes reversed, Lanes seen,
                       const Loadings& loadings) const {
  const Lanes weight = weights_[block];
  // The others' mean value, and the share of them that was seen. Both are shrunk as if by one more pair.
  const auto others = [&](const std::array<std::uint32_t, lane_count>& at) {
    const auto gather = [&](const std::vector<Total>& totals, float Total::* field) {
      return Lanes{totals[at[0]].*field, totals[at[1]].*field, totals[at[2]].*field, totals[at[3]].*field};
    };
    const Lanes inverse = 1 / (max(gather(total_weights_, &Total::seen) - weight, 0) + 1);
    return std::pair((gather(bin.totals, &Total::value) - weight * told) * inverse,
                     (gather(bin.totals, &Total::seen) - weight * seen) * inverse);
  };
  const auto [from_origin, origin_share] = others(relations_[block].origin_totals);
  const auto [to_destination, destination_share] = others(relations_[block].destination_totals);
  static_assert(total_index(whole_network) == 0);
  return {{tensor_.from_others(loadings, bin.time_row, block, told), from_origin, to_destination,
           others({}).first, reversed},
          {origin_share, destination_share}};
}

}  // namespace lacuna::completion
