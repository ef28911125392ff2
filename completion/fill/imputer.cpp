#include "completion/fill/imputer.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "completion/fill/blending_network.hpp"
#include "completion/fill/features.hpp"
#include "completion/fill/thin_pairs.hpp"
#include "completion/tensor/fitter.hpp"
#include "completion/workers.hpp"

namespace lacuna::completion {

namespace {

constexpr struct ImputerTuning {
  // Cells are held back this many times at most, or until half of the examples that are enough have been
  // made.
  float most_folds = 5.F;
  float enough_examples = 400000.F;
  // The tensor is fitted to single bins, or else to periods that leave it about this many entries.
  std::size_t enough_entries = 4'000'000;
  // A value below this share of its offset was a zero before the logarithm.
  float zero_share = 1e-4F;
} imputer_tuning;

class Imputer {
 public:
  Imputer(Measure measure, const Window& window, std::span<const PairKey> pairs, const TimeScales& scales,
          Options options)
      : measure_(measure),
        window_(window),
        pairs_(pairs),
        scales_(scales),
        options_(std::move(options)),
        workers_(make_workers(options_.threads)),
        panel_(measure, window, pairs, workers_),
        alone_(panel_.blocks.size()),
        dynamics_(panel_.blocks.size()) {
    workers_.for_each(alone_.size(), 1, [&](std::size_t block) {
      dynamics_[block].alone = alone_[block] =
          choose_dynamics(panel_.blocks[block].values, panel_.blocks[block].seen, scales.hour);
    });
  }

  std::vector<std::vector<Estimate>> estimates(const std::function<void(double)>& on_progress) {
    std::vector<Example> examples;
    for (std::uint32_t fold = 0;
         fold < imputer_tuning.most_folds && examples.size() < imputer_tuning.enough_examples / 2; ++fold) {
      on_progress(static_cast<double>(fold + 1) / (imputer_tuning.most_folds + 3));
      add_examples(fold, examples);
    }
    on_progress(static_cast<double>(imputer_tuning.most_folds) / (imputer_tuning.most_folds + 3));
    const BlendingNetwork network(examples,
                                  measure_->kind == MeasureKind::latency ? Aim::likeliest : Aim::median);
    const Lanes unknown = lanes::all(std::numeric_limits<float>::quiet_NaN());
    std::vector<std::vector<Estimate>> estimates(panel_.blocks.size());
    workers_.for_each(estimates.size(), 1, [&](std::size_t block) {
      estimates[block].assign(panel_.bins, {unknown, unknown, unknown});
    });
    const Covariates covariates = covariates_of(window_, panel_);
    const ThinPairs thin(panel_, covariates, scales_.hour, workers_);
    for_each_missing(
        panel_, covariates, [](std::size_t, std::size_t) { return true; },
        [&](std::size_t pair, std::size_t bin, const Features& features) {
          const Quantiles own = network.predict(features);
          const auto [low, median, high] = thin.leaned(
              pair, bin, features.bins_away,
              {panel_.rate(pair, own.low), panel_.rate(pair, own.median), panel_.rate(pair, own.high)});
          Estimate& estimate = estimates[pair / lane_count][bin];
          estimate.value[pair % lane_count] = median;
          estimate.low[pair % lane_count] = low;
          estimate.high[pair % lane_count] = high;
        });
    return estimates;
  }

 private:
  Covariates covariates_of(const Window& window, const Panel& panel) {
    std::optional<Fit> fit;
    if (options_.rank != 0U) {
      const std::int64_t period_bins =
          std::min(static_cast<std::int64_t>(window_.entries() / imputer_tuning.enough_entries) + 1,
                   longest_period(scales_));
      fit = Fitter(options_, scales_, period_bins)
                .fit(window, panel.pairs, settings_.value_or(FitSettings{}),
                     settings_ ? Search::none : Search::no_lower_rank)
                .fit;
      if (fit) settings_ = fit->settings();
    }
    return {panel, alone_, fit, scales_, workers_};
  }

  // The two functions are called for several blocks of pairs at once.
  void for_each_missing(const Panel& panel, const Covariates& covariates,
                        const std::function<bool(std::size_t, std::size_t)>& wanted,
                        const std::function<void(std::size_t, std::size_t, const Features&)>& visit) {
    workers_.for_each(panel.blocks.size(), 1, [&](std::size_t block) {
      for_each_missing_cell(panel, block, covariates, dynamics_[block], scales_, wanted, visit);
    });
  }

  // Hides more of the window, and records what the features then hold beside the truth.
  void add_examples(std::uint32_t fold, std::vector<Example>& examples) {
    const Window rest = hold_back(window_, panel_, fold, workers_);
    const Panel panel(measure_, rest, pairs_, workers_);
    const std::size_t stride =
        (window_.entries() - rest.entries()) / static_cast<std::size_t>(imputer_tuning.enough_examples) + 1;
    std::vector<std::vector<Example>> by_block(panel.blocks.size());
    for_each_missing(
        panel, covariates_of(rest, panel),
        [&](std::size_t pair, std::size_t bin) {
          return panel_.seen(pair, bin) > 0 && (pair + bin) % stride == 0;
        },
        [&](std::size_t pair, std::size_t bin, const Features& features) {
          const float truth =
              panel_.rate(pair, panel_.blocks[pair / lane_count].values[bin][pair % lane_count]);
          by_block[pair / lane_count].push_back(
              {.features = features,
               .truth = panel.value(pair, truth),
               .size = measure_->kind == MeasureKind::latency ? 1 : panel.rate(pair, features.estimate),
               .is_zero = truth < imputer_tuning.zero_share * panel_.pairs[pair].offset});
        });
    for (const std::vector<Example>& own : by_block) examples.insert(examples.end(), own.begin(), own.end());
  }

  Measure measure_;
  const Window& window_;
  std::span<const PairKey> pairs_;
  TimeScales scales_;
  Options options_;
  Workers workers_;
  std::optional<FitSettings> settings_;  // chosen in the first fit
  Panel panel_;
  std::vector<Dynamics> alone_;
  std::vector<BlockDynamics> dynamics_;
};

}  // namespace

std::vector<std::vector<Estimate>> impute(Measure measure, const Window& window,
                                          std::span<const PairKey> pairs, const TimeScales& scales,
                                          const Options& options,
                                          const std::function<void(double)>& on_progress) {
  if (window.entries() == pairs.size() * window.slabs().size()) {
    return {blocks_for(pairs.size()), std::vector<Estimate>(window.slabs().size())};
  }
  return Imputer(measure, window, pairs, scales, options).estimates(on_progress);
}

}  // namespace lacuna::completion
