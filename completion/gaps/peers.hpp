// What the other pairs of one bin say of each pair. A pair's own value is always left out, so what is learnt
// about these from measured pairs holds for missing ones too.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "completion/tensor/cross_prediction.hpp"
#include "core/forecast.hpp"

namespace lacuna::completion {

class Peers {
 public:
  // The peers are all pairs as the tensor relates them, those from the same origin, those to the same
  // destination, all pairs alike, and the reverse pair.
  enum Kind : std::uint8_t { tensor, origin, destination, network, reverse, count };

  struct Block {
    template <typename Archive>
    void serialize(Archive& archive) {
      archive(values, measured_shares);
    }

    std::array<Lanes, count> values{};
    std::array<Lanes, 2> measured_shares{};  // of the origin's other pairs, and of the destination's
  };

  // Over the pairs of a node or of the network, each times its weight.
  struct Total {
    Total& operator+=(const Total& other) {
      value += other.value;
      seen += other.seen;
      return *this;
    }

    float value = 0;
    float seen = 0;
  };

  struct Bin {
    std::vector<float> time_row;
    std::vector<Total> totals;
  };

  // A pair that is missing is taken to go on from its own other bins, and to move as these peers do.
  static Kind leaders(const Loadings& loadings) { return loadings.rank() > 0 ? tensor : network; }

  // What a pair tells its peers: its value or, where that was not seen, what is so expected of it. `spread`
  // is its mean absolute value, over `values` of them.
  static Lanes value_told(Lanes value, Lanes seen, Lanes expected, Lanes spread);
  static Lanes weight_of(Lanes spread, Lanes values);

  // These must include all the pairs that it was given before, in the same slots.
  void set_pairs(std::span<const PairSlot> ascending, std::size_t blocks, const Workers& workers);

  std::size_t pair_count() const { return pair_count_; }

  // Must come before the next two, and again whenever the loadings change. All spans are by block.
  void set_weights(std::vector<Lanes> weights, const Loadings& loadings, const Workers& workers);

  Bin add_up(std::span<const Lanes> told, std::span<const Lanes> seen, const Loadings& loadings,
             const Workers& workers) const;

  // told(block) gives what was added up.
  template <typename Told>
  Block of(std::size_t block, const Bin& bin, const Told& told, Lanes seen, const Loadings& loadings) const {
    const auto reversed = [&](std::size_t lane) {
      const std::uint32_t slot = relations_[block].reverse_slots[lane];
      return slot == no_slot ? 0 : told(slot / lane_count)[slot % lane_count];
    };
    return of(block, bin, told(block), Lanes{reversed(0), reversed(1), reversed(2), reversed(3)}, seen,
              loadings);
  }

 private:
  // A slot without a pair has the network for both totals.
  struct Relations {
    std::array<std::uint32_t, lane_count> origin_totals{};
    std::array<std::uint32_t, lane_count> destination_totals{};
    std::array<std::uint32_t, lane_count> reverse_slots{no_slot, no_slot, no_slot, no_slot};
  };

  std::vector<Total> totals_of(std::span<const Lanes> told, std::span<const Lanes> seen,
                               const Workers& workers) const;
  Block of(std::size_t block, const Bin& bin, Lanes told, Lanes reversed, Lanes seen,
           const Loadings& loadings) const;

  std::vector<Relations> relations_;
  std::size_t pair_count_ = 0;
  std::size_t nodes_ = 0;
  std::vector<Lanes> weights_;
  std::vector<Total> total_weights_;
  CrossPrediction tensor_;
};

}  // namespace lacuna::completion
