#include "completion/fill/imputer.hpp"

#include <algorithm>
#include <future>
#include <limits>
#include <utility>

#include "completion/fill/missing_cells.hpp"
#include "completion/fill/thin_pairs.hpp"
#include "completion/tensor/fitter.hpp"
#include "completion/workers.hpp"
#include "core/prefetch.hpp"

namespace lacuna::completion {

namespace {

constexpr struct ImputerTuning {
  // Long gaps give few independent examples, so cells are held back up to this many times. It is less often
  // where the folds would have more than this many measured cells between them. A large network gives its
  // examples from about this many of its blocks.
  std::size_t most_folds = 10;
  std::size_t enough_fold_cells = 3'000'000;
  std::size_t enough_examples = 400'000;
  std::size_t enough_blocks = 500;
  // With fewer examples, the network only learns how wide its intervals should be.
  std::size_t least_examples = 2000;
  // It sees each example this often on average, in a number of batches between these.
  std::size_t epochs = 8;
  std::size_t least_batches = 200;
  std::size_t most_batches = 12'000;
  // The tensor is fitted to single bins, or else to periods that leave it about this many entries.
  std::size_t enough_entries = 4'000'000;
  // A value below this share of its offset was a zero before the logarithm.
  float zero_share = 1e-4F;
} imputer_tuning;

using Examples = std::vector<LaneOf<Example>>;

// Its pace falls to zero in a straight line.
BlendingNetwork trained_network(const Examples& examples, MeasureKind kind) {
  BlendingNetwork network(kind);
  if (examples.empty()) return network;
  std::array<Example, BlendingNetwork::batch_blocks> batch;
  const std::size_t cells = batch.size() * lane_count;
  const std::size_t batches = std::clamp(imputer_tuning.epochs * examples.size() / cells,
                                         imputer_tuning.least_batches, imputer_tuning.most_batches);
  const auto drawn = [&](std::size_t draw) -> auto& { return examples[mixed_bits(draw) % examples.size()]; };
  for (std::size_t done = 0; done < batches; ++done) {
    for (std::size_t cell = 0; cell < cells; ++cell) {
      set_lane(batch[cell / lane_count], cell % lane_count, drawn(done * cells + cell));
      prefetch(drawn((done + 1) * cells + cell));
    }
    const float left = 1 - static_cast<float>(done) / static_cast<float>(batches);
    network.train(batch, examples.size() < imputer_tuning.least_examples ? 0 : left);
  }
  return network;
}

Loadings fit_loadings(const Window& window, const Panel& panel, const TimeScales& scales,
                      const Options& options) {
  if (options.rank == 0U) return {};
  const std::int64_t period_bins =
      std::min(static_cast<std::int64_t>(window.entries() / imputer_tuning.enough_entries) + 1,
               longest_period(scales));
  const std::optional<Fit> fit =
      Fitter(options, scales, period_bins).fit(window, panel.pairs, {}, Search::no_lower_rank).fit;
  return fit ? loadings_of(panel, *fit) : Loadings{};
}

class Imputer {
 public:
  Imputer(Measure measure, const Window& window, std::span<const PairKey> pairs, const TimeScales& scales,
          const Options& options)
      : scales_(scales),
        workers_(make_workers(options.threads)),
        panel_(make_panel(measure, window, pairs, workers_)),
        loadings_(fit_loadings(window, panel_, scales, options)),
        dynamics_(panel_.blocks.size()) {
    workers_.for_each(dynamics_.size(), 1, [&](std::size_t block) {
      dynamics_[block] = learn_dynamics(panel_.blocks[block], scales.hour);
    });
  }

  std::vector<BlockEstimates> estimates(const std::function<void(double)>& on_progress) const {
    const std::size_t folds =
        std::min(imputer_tuning.enough_fold_cells / (panel_.seen_cells() + 1) + 1, imputer_tuning.most_folds);
    const auto report = [&](std::size_t done) {
      on_progress(static_cast<double>(done + 1) / static_cast<double>(folds + 3));
    };
    Examples examples;
    for (std::uint32_t fold = 0; fold < folds; ++fold) {
      report(fold);
      add_examples(fold, imputer_tuning.enough_examples / folds, examples);
    }
    report(folds);
    auto training = std::async(std::launch::async, trained_network, std::cref(examples), panel_.kind);
    const PanelCovariates covariates(panel_, dynamics_, loadings_, scales_, workers_);
    const ThinPairs thin(panel_, covariates, scales_.hour, workers_);
    const BlendingNetwork network = training.get();
    std::vector<BlockEstimates> estimates(panel_.blocks.size());
    workers_.for_each(estimates.size(), 1, [&](std::size_t block) {
      estimates[block] = estimate(block, covariates, network, thin);
    });
    return estimates;
  }

 private:
  BlockEstimates estimate(std::size_t block, const PanelCovariates& covariates,
                          const BlendingNetwork& network, const ThinPairs& thin) const {
    const PanelBlock& own = panel_.blocks[block];
    std::vector<std::size_t> bins;
    for (std::size_t bin = 0; bin < panel_.bins; ++bin) {
      if (lanes::any(own.seen[bin] == 0)) bins.push_back(bin);
    }
    const std::vector<Features> features =
        features_at(bins, panel_, block, covariates, dynamics_[block], scales_.hour);
    std::vector<Quantiles> rates = network.predict(features);
    const Lanes unknown = lanes::all(std::numeric_limits<float>::quiet_NaN());
    for (std::size_t index = 0; index < bins.size(); ++index) {
      Quantiles& cell = rates[index];
      cell = {own.rate_of(cell.low), own.rate_of(cell.median), own.rate_of(cell.high)};
      thin.lean(block, bins[index], features[index].bins_away, cell);
      cell.median = own.count > 0 ? cell.median : unknown;
    }
    return {std::move(bins), std::move(rates)};
  }

  // Hides more of the window, and records what the features then hold beside the truth.
  void add_examples(std::uint32_t fold, std::size_t enough, Examples& examples) const {
    const Panel panel = hold_back(panel_, fold, workers_);
    const PanelCovariates covariates(panel, dynamics_, loadings_, scales_, workers_);
    const std::size_t stride = (panel_.seen_cells() - panel.seen_cells()) / enough + 1;
    const std::size_t block_stride =
        std::clamp<std::size_t>(panel.blocks.size() / imputer_tuning.enough_blocks, 1, stride);
    std::vector<Examples> by_block(panel.blocks.size() / block_stride);
    workers_.for_each(by_block.size(), 1, [&](std::size_t turn) {
      const std::size_t block = turn * block_stride + mixed_bits(turn + fold) % block_stride;
      by_block[turn] = examples_in(panel, block, covariates, (stride + block_stride - 1) / block_stride);
    });
    for (const Examples& own : by_block) examples.insert(examples.end(), own.begin(), own.end());
  }

  // From one in `stride` of the bins in which `panel` lacks something that was measured.
  Examples examples_in(const Panel& panel, std::size_t block, const PanelCovariates& covariates,
                       std::size_t stride) const {
    const PanelBlock& whole = panel_.blocks[block];
    const PanelBlock& rest = panel.blocks[block];
    const auto is_example = [&](std::size_t bin) {
      return (whole.seen[bin] > rest.seen[bin]) & (rest.count > 0);
    };
    std::vector<std::size_t> bins;
    for (std::size_t bin = block % stride; bin < panel.bins; bin += stride) {
      if (lanes::any(is_example(bin))) bins.push_back(bin);
    }
    const std::vector<Features> features =
        features_at(bins, panel, block, covariates, dynamics_[block], scales_.hour);
    Examples examples;
    for (std::size_t index = 0; index < bins.size(); ++index) {
      const Lanes truth = whole.values[bins[index]];
      const Example example{features[index], truth + (whole.centre - rest.centre),
                            rest.rate_of(features[index].estimate) + rest.offset,
                            lanes::one_if(whole.rate_of(truth) >= imputer_tuning.zero_share * whole.offset)};
      for (std::size_t lane = 0; lane < lane_count; ++lane) {
        if (is_example(bins[index])[lane] != 0) examples.push_back(lane_of(example, lane));
      }
    }
    return examples;
  }

  TimeScales scales_;
  Workers workers_;
  Panel panel_;
  Loadings loadings_;
  std::vector<Dynamics> dynamics_;
};

}  // namespace

std::vector<BlockEstimates> impute(Measure measure, const Window& window, std::span<const PairKey> pairs,
                                   const TimeScales& scales, const Options& options,
                                   const std::function<void(double)>& on_progress) {
  if (window.entries() == pairs.size() * window.slabs().size())
    return std::vector<BlockEstimates>(blocks_for(pairs.size()));
  return Imputer(measure, window, pairs, scales, options).estimates(on_progress);
}

}  // namespace lacuna::completion
