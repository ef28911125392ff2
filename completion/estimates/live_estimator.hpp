// The values that the daemon shows: a forecast for every pair, and an estimate for each that was not
// measured. They come from the model in completion/gaps, with only the side before each bin. A pair's centre
// is its baseline and long-term level, as its filter has them.
//
// To train the blending network, some sides are held back: they are kept for up to half a day as if their
// pairs were missing, and tried against each measurement.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "completion/estimates/background_training.hpp"
#include "completion/gaps/dynamics_learner.hpp"
#include "completion/gaps/regression.hpp"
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

  // Takes a frame, and the filters that made it and have since learnt it. Sets the estimates by slot.
  void add(const ForecastFrame& frame, std::span<const PairFilter> filters, const Loadings& loadings,
           const Workers& workers, std::vector<LiveEstimate>& estimates);

  // Until the pair is measured again, its filter's forecast stands.
  void forget_anchor(std::uint32_t slot);

  void note_new_loadings() { are_peers_weighed_ = false; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(last_bin_, blocks_, held_back_, training_, draws_);
  }

 private:
  static constexpr std::size_t hour_phases = 12;

  // A side, with the offset and the long-term level that its values are measured from.
  struct Anchor {
    Lanes value_of(const ForecastBlock& bin) const;
    Lanes rate_of(Lanes value, const ForecastBlock& bin) const;
    Lanes median_rate_of(Lanes value, const ForecastBlock& bin) const;

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(side, offset, level);
    }

    Side side;
    Lanes offset{};
    Lanes level{};
  };

  struct PairState {
    Anchor anchor;
    DynamicsLearner dynamics;
    Regression regression;
    Lanes peer_weight{};
    Peers::Block last_peers;
    std::array<Average, hour_phases> phases;  // what each part of the hour adds, as scheduled jobs do

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(anchor, dynamics, regression, peer_weight, last_peers, phases);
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

  // The bin at hand.
  struct Present {
    const ForecastFrame& frame;
    const Loadings& loadings;
    std::size_t phase;
    Peers::Bin peers;
  };

  // A forecast takes the peers to stand where they did in the last bin.
  enum class Sight : std::uint8_t { earlier_bins, same_bin };

  Traits traits_of(std::size_t block) const;
  Surroundings surroundings_of(const Present& now, std::size_t block, Sight sight) const;
  Features features(const Anchor& anchor, const Present& now, std::size_t block, Sight sight) const;

  void skip(float bins);
  void weigh_peers(const Present& now, const Workers& workers);
  void forecast(const Present& now, std::size_t first, std::size_t end, std::span<LiveEstimate> estimates);
  void estimate(const Present& now, std::size_t first, std::size_t end,
                std::span<LiveEstimate> estimates) const;
  std::vector<Example> examples(const Present& now, const Workers& workers) const;
  void learn(const Present& now, std::size_t block, const PairFilter& filter);
  void hold_back(BinIndex bin);

  TimeScales scales_;
  PairFilter::Rates rates_;
  Side::Step step_;
  float keep_traits_;
  float keep_phases_;
  std::optional<BinIndex> last_bin_;

  std::vector<PairState> blocks_;
  std::vector<HeldBack> held_back_;
  BackgroundTraining training_;
  std::uint64_t draws_ = 0;
  Peers peers_;
  bool are_peers_weighed_ = false;

  // Of the bin at hand, by block.
  std::vector<Dynamics> dynamics_;
  std::vector<Lanes> told_;  // to the peers
  std::vector<Lanes> seen_;
};

}  // namespace lacuna::completion
