// What pairs have in common: the tensor's term in each pair's logarithm, carried from bin to bin between
// refits by following the newest row of the time factor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "completion/tensor/fitter.hpp"
#include "completion/tensor/slots.hpp"
#include "core/lanes.hpp"
#include "core/time_scales.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

class SharedTerm {
 public:
  // Takes the loadings of a new fit, and its newest time row.
  void adopt(const Fit& fit, const PairSlots& slots);

  // Moves the time row from one bin to a later one, as it moved between those times on earlier days.
  void advance(const Fit& fit, const TimeScales& scales, BinIndex from, BinIndex to);

  // Moves the time row to explain what it can of the pairs' errors, each with the weight 1 / variance.
  void correct(std::span<const Lanes> errors, std::span<const Lanes> weights, const Workers& workers);

  // For a block of pairs; zero for those that are not in the fit.
  Lanes at(std::size_t block) const { return along(row_, block); }

  // The part of its last change that advance() made.
  Lanes daily_move(std::size_t block) const { return along(daily_step_, block); }

  // What the other pairs' moves say of each pair's own. Pairs that came after the fit are left off the end.
  std::vector<Lanes> predict_moves(std::span<const Lanes> moves, std::span<const Lanes> weights,
                                   const Workers& workers) const;

  void forget(std::uint32_t slot);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(loadings_, row_, step_variance_);
  }

 private:
  std::size_t block_count() const { return row_.empty() ? 0 : loadings_.size() / row_.size(); }

  Lanes along(std::span<const float> row, std::size_t block) const;

  std::vector<float> daily_step_;  // of the row, in the last bin
  std::vector<Lanes> loadings_;    // by block, then component
  std::vector<float> row_;
  std::vector<float> step_variance_;  // of each component, from bin to bin
};

}  // namespace lacuna::completion
