#include "completion/estimates/peer_moves.hpp"

#include <algorithm>

namespace lacuna::completion {

namespace {

// No pair is trusted as if its variance were less than this, in the logarithm.
constexpr float least_peer_variance = 0.005F;

struct WeightedMoves {
  WeightedMoves& operator+=(const WeightedMoves& other) {
    sum += other.sum;
    weight += other.weight;
    return *this;
  }

  double sum = 0;
  double weight = 0;
};

}  // namespace

void PeerMoves::find_reverses(const ForecastFrame& frame, const Workers& workers) {
  if (reverse_slots_.size() == frame.pairs.size() && frame.freed_slots.empty()) return;
  reverse_slots_.resize(frame.pairs.size());
  workers.for_each(frame.pairs.size(), pairs_per_group, [&](std::size_t index) {
    const Pair pair = frame.pairs[index].pair;
    reverse_slots_[index] = pair.origin == pair.destination ? no_slot : frame.slot_of(reverse_of(pair));
  });
  for (const auto [pair, slot] : frame.pairs)
    nodes_ = std::max(nodes_, index_of(std::max(pair.origin, pair.destination)) + 1);
}

std::vector<PeerMoves::Block> PeerMoves::of(const ForecastFrame& frame, std::span<const Lanes> moves,
                                            const SharedTerm& shared, const Workers& workers) {
  find_reverses(frame, workers);
  std::vector<Lanes> weights(moves.size());
  workers.for_each(moves.size(), blocks_per_group, [&](std::size_t block) {
    const ForecastBlock bin = frame.block(block);
    weights[block] = lanes::one_if(bin.usual > 0) / (bin.variance + least_peer_variance);
  });
  std::vector<Block> result(moves.size());
  const std::vector<Lanes> predicted = shared.predict_moves(moves, weights, workers);
  workers.for_each(predicted.size(), blocks_per_group,
                   [&](std::size_t block) { result[block][tensor] = predicted[block]; });

  const auto own_of = [&](std::uint32_t slot) {
    const double weight = weights[slot / lane_count][slot % lane_count];
    return WeightedMoves{weight * moves[slot / lane_count][slot % lane_count], weight};
  };
  const std::vector<WeightedMoves> totals = workers.sums<WeightedMoves>(
      frame.pairs.size(), total_count(nodes_), [&](std::size_t index, std::span<WeightedMoves> sums) {
        for (const std::size_t total : totals_of(frame.pairs[index].pair))
          sums[total] += own_of(frame.pairs[index].slot);
      });
  workers.for_each(frame.pairs.size(), pairs_per_group, [&](std::size_t index) {
    const auto [pair, slot] = frame.pairs[index];
    const auto others = [&, own = own_of(slot)](Pair scope) {
      const WeightedMoves& all = totals[total_index(scope)];
      return static_cast<float>((all.sum - own.sum) / (all.weight - own.weight + 1));
    };
    Block& peers = result[slot / lane_count];
    const std::size_t lane = slot % lane_count;
    peers[origin][lane] = others(out_of(pair));
    peers[destination][lane] = others(into(pair));
    peers[network][lane] = others(whole_network);
    if (const std::uint32_t other = reverse_slots_[index]; other != no_slot)
      peers[reverse][lane] = moves[other / lane_count][other % lane_count];
  });
  return result;
}

}  // namespace lacuna::completion
