// The values that the daemon shows: a forecast for every pair, and an estimate for each that was not
// measured.
//
// Both start from the pair's *anchor*, which is what its filter knew when it was last measured, and add a
// learnt move. The move depends on how the pair stood against its own levels then, on the time of day, and on
// how its peers have moved since. To learn it, some anchors are held back: they are kept for up to half a day
// as if their pairs were missing, and tried against each measurement. What does not help there, the tensor
// included, gets no weight.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "completion/estimates/gap_regression.hpp"
#include "completion/estimates/peer_moves.hpp"
#include "completion/live/pair_filter.hpp"
#include "core/forecast.hpp"
#include "core/time_scales.hpp"

namespace lacuna::completion {

// One pair in one bin, in the measure's unit.
struct LiveEstimate {
  float expected = 0;  // from earlier bins alone
  float low = 0;       // the 90% interval around that
  float high = 0;
  float estimate = 0;  // also from the other pairs in this bin
};

class LiveEstimator {
 public:
  LiveEstimator(Measure measure, const TimeScales& scales);

  // Takes a frame, and the filters that made it and have since learnt it. Returns the estimates by slot.
  std::vector<LiveEstimate> add(const ForecastFrame& frame, std::span<const PairFilter> filters,
                                const SharedTerm& shared, const Workers& workers);

  // Until the pair is measured again, its filter's forecast stands.
  void forget_anchor(std::uint32_t slot);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(last_bin_, blocks_, held_back_, regression_, draws_);
  }

 private:
  static constexpr std::size_t standing_count = 11;
  static constexpr std::size_t hour_phases = 12;

  // In the logarithm.
  struct Anchor {
    Lanes is_set{};
    Lanes age{};  // in bins
    Lanes offset{};
    Lanes level{};  // the filter's forecast for the bin itself, once it had learnt it
    Lanes deviation{};
    std::array<Lanes, standing_count> standing{};  // where the pair stood against that level
    Lanes profile{};
    Lanes cycle{};
    Lanes phase{};
    PeerMoves::Block peers{};  // summed since then

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(is_set, age, offset, level, deviation, standing, profile, cycle, phase, peers);
    }
  };

  struct PairState {
    Anchor anchor;
    Lanes last{};  // the last value, with outliers cut
    // How its moves go with each kind of peers' moves: the means of their product, and of the peers' square.
    std::array<Average, PeerMoves::count> products;
    std::array<Average, PeerMoves::count> squares;

    std::array<Average, hour_phases> phases;  // what each part of the hour adds, as scheduled jobs do

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(anchor, last, products, squares, phases);
    }
  };

  struct HeldBack {
    Anchor anchor;
    std::uint32_t block = 0;
    BinIndex until{};

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(anchor, block, until);
    }
  };

  // What is known of a block's bin without its own measurements.
  struct Surroundings {
    Lanes profile{};  // the pair's own part of the baseline
    Lanes cycle{};    // and the tensor's
    Lanes phase{};
    PeerMoves::Block slopes{};
  };

  using BlockFeatures = GapRegression::BlockFeatures;
  static BlockFeatures features_of(const Anchor& anchor, const Surroundings& now);

  std::vector<LiveEstimate> forecast(const ForecastFrame& frame, std::span<const Surroundings> now,
                                     const Workers& workers) const;
  void estimate(const ForecastFrame& frame, std::span<const Surroundings> now,
                std::span<LiveEstimate> estimates, const Workers& workers) const;
  // An example is a measured pair, as seen from its true anchor or from one that was held back.
  using ExampleVisitor = std::function<void(float gap, const GapRegression::Features&, float move,
                                            float deviation, float weight)>;
  void for_each_example(const ForecastFrame& frame, std::span<const Surroundings> now,
                        const ExampleVisitor& visit) const;
  void learn(PairState& state, const ForecastBlock& bin, const Surroundings& now, const PairFilter& filter,
             std::size_t phase) const;
  void hold_back(BinIndex bin);

  TimeScales scales_;
  PairFilter::Rates rates_;
  std::optional<BinIndex> last_bin_;

  std::vector<PairState> blocks_;
  std::vector<HeldBack> held_back_;
  GapRegression regression_;
  std::uint64_t draws_ = 0;
  PeerMoves peer_moves_;
};

}  // namespace lacuna::completion
