// How far each pair's peers have moved in one bin. A pair's own move is always left out, so what is learnt
// about these from measured pairs holds for missing ones too.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "completion/live/shared_term.hpp"
#include "core/forecast.hpp"

namespace lacuna::completion {

class PeerMoves {
 public:
  // The peers are all pairs as the tensor relates them, those from the same origin, those to the same
  // destination, all pairs alike, and the reverse pair.
  enum Peers : std::uint8_t { tensor, origin, destination, network, reverse, count };
  using Block = std::array<Lanes, count>;

  // `moves` are by block, in the logarithm, and zero for a pair that was not measured.
  std::vector<Block> of(const ForecastFrame& frame, std::span<const Lanes> moves, const SharedTerm& shared,
                        const Workers& workers);

 private:
  void find_reverses(const ForecastFrame& frame, const Workers& workers);

  std::vector<std::uint32_t> reverse_slots_;  // in the order of the frame's pairs
  std::size_t nodes_ = 0;
};

}  // namespace lacuna::completion
