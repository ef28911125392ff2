// What pairs have in common, as the tensor's last fit tells it: a daily cycle, which goes into their
// forecasts, and how they move together, which fills a bin's gaps from its other pairs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "completion/tensor/cross_prediction.hpp"
#include "completion/tensor/fit.hpp"
#include "completion/tensor/slots.hpp"
#include "core/lanes.hpp"
#include "core/time_scales.hpp"
#include "core/workers.hpp"

namespace lacuna::completion {

class SharedTerm {
 public:
  // Takes the loadings of a new fit. `level_of` gives the level of the pair in a slot, if it is busy.
  void adopt(const Fit& fit, const TimeScales& scales, const PairSlots& slots,
             const std::function<std::optional<float>(std::uint32_t)>& level_of, const Workers& workers);

  // Gives a new pair its loadings under the fit that was adopted.
  void admit(const Fit& fit, PairSlots::Known pair, float level);

  // Works out how the time factor moved between these times on earlier days.
  void advance(const Fit& fit, const TimeScales& scales, BinIndex from, BinIndex to);

  // What that move does to a block of pairs; zero for those that are not in the fit.
  Lanes daily_move(std::size_t block) const {
    return block < loadings_.block_count() ? dot(loadings_.first_of(block), daily_step_) : Lanes{};
  }

  const Loadings& loadings() const { return loadings_; }

  void forget(std::uint32_t slot);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(loadings_.by_block, loadings_.precisions, cycle_trust_);
  }

 private:
  Loadings loadings_;
  std::vector<float> cycle_trust_;  // of each component
  std::vector<float> daily_step_;
};

}  // namespace lacuna::completion
