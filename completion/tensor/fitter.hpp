// Fits the low-rank part of the model to a window, on whichever solver the options name.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "completion/options.hpp"
#include "completion/tensor/scaling.hpp"
#include "completion/tensor/window.hpp"
#include "completion/workers.hpp"
#include "kernels/solver.hpp"

namespace lacuna::completion {

// The scaled value of pair (i, j) in a bin is about Σᵣ A(i, r) · B(j, r) · C(bin − first, r).
struct Fit {
  Scaling pairs;
  kernels::Factors factors;
  BinIndex first{};

  BinIndex end() const {
    return first + static_cast<std::int64_t>(factors.time.size() / std::max<std::size_t>(factors.rank, 1));
  }

  float loading(PairKey key, std::size_t component) const {
    const Pair pair = pair_of(key);
    return factors.loading(static_cast<std::uint32_t>(pair.origin),
                           static_cast<std::uint32_t>(pair.destination), component);
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(pairs, factors.rank, factors.origin, factors.destination, factors.time, factors.pair_keys,
            factors.pair, first);
  }
};

struct FitResult {
  std::optional<Fit> fit;                   // empty if it diverged
  std::optional<std::string> device_error;  // after which the CPU made the fit
  double seconds = 0;
  double imbalance = 1;

  template <typename Archive>
  void serialize(Archive& archive) {
    bool unused = false;  // keeps its place in the format
    archive(fit, unused, seconds, imbalance);
  }
};

struct FitSettings {
  std::size_t rank = 8;
  float hour = 12;  // TimeScales::hour
};

// The rank that a network of this many busy pairs can support.
std::size_t rank_for(std::size_t pairs);

class Fitter {
 public:
  explicit Fitter(Options options) : options_(std::move(options)), workers_(make_workers(options_.threads)) {}

  const Workers& workers() const { return workers_; }

  // Loads the window under a new scaling and fits it from a fixed start, which also ends any drift.
  FitResult fit(const Window& window, Scaling pairs, const FitSettings& settings);

  // One sweep from `last`, under its scaling. The solver is sent only the slabs that it does not hold.
  FitResult refit(const Window& window, const Fit& last, const FitSettings& settings);

 private:
  template <typename Attempt>
  FitResult on_any_backend(Attempt attempt);
  void load(const Window& window, const Scaling& pairs, std::size_t rank);
  void catch_up(const Window& window, const Scaling& pairs);
  FitResult finish(Scaling pairs, const kernels::SweepReport& report);

  Options options_;
  Workers workers_;
  std::unique_ptr<kernels::Solver> solver_;
  Window held_;  // by the solver
};

}  // namespace lacuna::completion
