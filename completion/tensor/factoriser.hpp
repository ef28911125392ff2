// Factorises a window of periods under given settings, on whichever solver the options name.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "completion/options.hpp"
#include "completion/tensor/entries.hpp"
#include "completion/tensor/fit.hpp"
#include "completion/tensor/window.hpp"
#include "core/workers.hpp"
#include "kernels/solver.hpp"

namespace lacuna::completion {

class Factoriser {
 public:
  // `hour` is the number of periods in one.
  Factoriser(Options options, float hour, Workers workers)
      : options_(std::move(options)), hour_(hour), workers_(std::move(workers)) {}

  // Loads the window under a new scaling and fits it from a fixed start, which also ends any drift.
  FitResult fit(const Window& window, Scaling pairs, FitSettings settings);

  // Frees what the solver holds of the host's memory, before a fit. One that keeps the window on a card
  // stays.
  void unload();

  // One sweep from `last`, under its scaling. The solver is sent only the slabs that it does not hold.
  FitResult refit(const Window& window, const Fit& last);

 private:
  template <typename Attempt>
  FitResult on_any_backend(Attempt attempt);
  std::vector<kernels::Projection> load(const Window& window, const Fit& start);
  void catch_up(const Window& window, const Scaling& pairs);
  FitResult finish(const Fit& start, const kernels::SweepReport& report);

  Options options_;
  float hour_;
  Workers workers_;
  std::unique_ptr<kernels::Solver> solver_;
  std::size_t rank_ = 0;  // of the solver
  Window held_;           // by the solver
};

}  // namespace lacuna::completion
