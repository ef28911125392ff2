#include "completion/imputer.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "completion/clues.hpp"
#include "completion/referee.hpp"

namespace lacuna::completion {

namespace {

constexpr float most_folds = 5.F;
constexpr float enough_examples = 400000.F;
constexpr float fill_strength = 1.F;

class Imputer {
 public:
  Imputer(const Window& window, std::span<const PairKey> pairs, const Pace& pace, Options options)
      : window_(window), pairs_(pairs), pace_(pace), options_(std::move(options)), panel_(window, pairs) {
    for (const PanelBlock& block : panel_.blocks) {
      alone_.push_back(choose_dynamics(block.values, block.seen, pace.hour));
      persistence_.push_back({.alone = alone_.back()});
    }
  }

  std::vector<std::vector<Estimate>> estimates() {
    std::vector<Example> examples;
    for (std::uint32_t fold = 0; fold < most_folds && examples.size() < enough_examples / 2; ++fold) {
      add_examples(fold, examples);
    }
    const Referee referee(examples);
    const Lanes unknown = lanes::all(std::numeric_limits<float>::quiet_NaN());
    std::vector estimates(panel_.blocks.size(),
                          std::vector<Estimate>(panel_.bins, {unknown, unknown, unknown}));
    for_each_missing(
        window_, panel_, [](std::size_t, std::size_t) { return true; },
        [&](std::size_t pair, std::size_t bin, const Clues& clues) {
          const auto [low, median, high] = referee.judge(clues);
          Estimate& estimate = estimates[pair / lane_count][bin];
          estimate.value[pair % lane_count] = panel_.rate(pair, median);
          estimate.low[pair % lane_count] = panel_.rate(pair, low);
          estimate.high[pair % lane_count] = panel_.rate(pair, high);
        });
    return estimates;
  }

 private:
  void for_each_missing(const Window& window, const Panel& panel,
                        const std::function<bool(std::size_t, std::size_t)>& wanted,
                        const std::function<void(std::size_t, std::size_t, const Clues&)>& visit) {
    std::optional<Fit> fit;
    if (options_.rank != 0U) {
      Scaling busy = scale_busy_pairs(panel.pairs, window);
      const FitSettings settings{options_.rank.value_or(rank_for(busy.size())), pace_.hour, fill_strength};
      fit = Fitter(options_).fit(window, std::move(busy), settings).fit;
    }
    const Guides guides(panel, alone_, fit, pace_);
    for (std::size_t block = 0; block < panel.blocks.size(); ++block) {
      gather_clues(panel, block, guides, persistence_[block], pace_, wanted, visit);
    }
  }

  // Hides more of the window, and records what the clues then say beside the truth.
  void add_examples(std::uint32_t fold, std::vector<Example>& examples) {
    const Window rest = hold_back(window_, panel_, fold);
    const Panel panel(rest, pairs_);
    const std::size_t stride =
        (window_.entries() - rest.entries()) / static_cast<std::size_t>(enough_examples) + 1;
    std::size_t met = 0;
    for_each_missing(
        rest, panel,
        [&](std::size_t pair, std::size_t bin) { return panel_.seen(pair, bin) > 0 && ++met % stride == 0; },
        [&](std::size_t pair, std::size_t bin, const Clues& clues) {
          const float truth =
              panel_.rate(pair, panel_.blocks[pair / lane_count].values[bin][pair % lane_count]);
          examples.push_back({.clues = clues,
                              .truth = panel.value(pair, truth),
                              .rate = panel.rate(pair, clues.estimate),
                              .is_zero = truth < 1e-4F * panel_.pairs[pair].offset});
        });
  }

  const Window& window_;
  std::span<const PairKey> pairs_;
  Pace pace_;
  Options options_;
  Panel panel_;
  std::vector<Dynamics> alone_;
  std::vector<Persistence> persistence_;
};

}  // namespace

std::vector<std::vector<Estimate>> impute(const Window& window, std::span<const PairKey> pairs,
                                          const Pace& pace, const Options& options) {
  if (window.entries() == pairs.size() * window.slabs().size()) {
    return {blocks_for(pairs.size()), std::vector<Estimate>(window.slabs().size())};
  }
  return Imputer(window, pairs, pace, options).estimates();
}

}  // namespace lacuna::completion
