// Fits the low-rank part of the model to a window, for the daemon and for `complete` alike: it averages the
// bins into periods, scales the busy pairs, chooses the rank and the penalty, and factorises.
#pragma once

#include "completion/options.hpp"
#include "completion/tensor/factoriser.hpp"
#include "completion/tensor/fit.hpp"
#include "completion/tensor/periods.hpp"
#include "completion/tensor/selection.hpp"
#include "completion/tensor/window.hpp"
#include "core/time_scales.hpp"

namespace lacuna::completion {

class Fitter {
 public:
  Fitter(const Options& options, const TimeScales& scales, std::int64_t period_bins);

  // A fresh fit of those `candidates` that are busy. The search begins at these settings.
  FitResult fit(const Window& window, Scaling candidates, FitSettings settings, Search search);

  // Brings a fit up to date with the window.
  FitResult refit(const Window& window, const Fit& last);

 private:
  template <typename Factorise>
  FitResult timed(const Window& window, Factorise factorise);

  Options options_;
  Workers workers_;
  Periods periods_;
  float hour_;  // in periods
  Factoriser factoriser_;
};

}  // namespace lacuna::completion
