// Reads a model from a checkpoint of the first version, which release 0.1.0 wrote.
//
// Its baseline followed the tensor's newest time row, so that term becomes the start of each pair's shared
// cycle. Its fit was of single bins, and is made afresh at the next bin.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "completion/live/model.hpp"
#include "completion/tensor/cross_prediction.hpp"

namespace lacuna::completion {

struct FirstVersionFit {
  template <typename Archive>
  void serialize(Archive& archive) {
    Fit fit;
    archive(fit.pairs, fit.factors.rank, fit.factors.origin, fit.factors.destination, fit.factors.time,
            fit.factors.pair_keys, fit.factors.pair, fit.first);
  }
};

struct FirstVersionFitResult {
  template <typename Archive>
  void serialize(Archive& archive) {
    std::optional<FirstVersionFit> fit;
    bool flag = false;
    std::array<double, 2> figures{};
    archive(fit, flag, figures);
  }
};

struct FirstVersionModel {
  Model& model;

  template <typename Archive>
  void serialize(Archive& archive) {
    std::uint64_t blocks = 0;
    archive(model.pairs_, model.window_, model.filters_, blocks);
    model.frame_.resize(model.filters_.size());
    for (std::size_t index = 0; index < model.filters_.size(); ++index) {
      ForecastBlock bin;
      Lanes dropped{};
      archive(bin.value, bin.quantum, bin.seen, bin.at_least, bin.expected, bin.low, bin.high, dropped,
              bin.usual, bin.offset, bin.peak, bin.baseline, dropped, bin.residual, bin.level, dropped,
              bin.long_level, bin.variance, bin.sampling_variance, bin.gap_variance, bin.profile_slope,
              bin.history, bin.staleness);
      model.frame_.set_block(index, bin);
      model.activities_.push_back({.busy_bins = bin.history});
    }
    std::vector<Lanes> loadings;
    std::vector<float> row;
    std::vector<float> step_variance;
    archive(loadings, row, step_variance);
    for (std::size_t index = 0; index < model.filters_.size(); ++index) {
      const bool is_fitted = !row.empty() && (index + 1) * row.size() <= loadings.size();
      model.filters_[index].start_cycle(is_fitted ? dot(&loadings[index * row.size()], row) : Lanes{});
    }
    std::shared_ptr<FirstVersionFit> fit;
    std::optional<FirstVersionFitResult> finished;
    BinIndex due{};
    std::array<std::optional<BinIndex>, 2> next_fits;
    archive(fit, finished, due, next_fits, model.last_bin_, model.status_, model.error_, model.naive_error_,
            model.volume_);
    model.list_pairs();
  }
};

}  // namespace lacuna::completion
