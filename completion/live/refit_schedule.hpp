// Runs refits on another thread. One begun at a bin takes effect at a fixed later bin, so that no result
// depends on how fast the solver is.
#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>

#include "completion/options.hpp"
#include "completion/status.hpp"
#include "completion/tensor/fitter.hpp"
#include "core/background_thread.hpp"
#include "core/time_scales.hpp"

namespace lacuna::completion {

class RefitSchedule {
 public:
  RefitSchedule(BinGrid grid, const Options& options);

  // Begins a refit of the window if one is due and none is running. Now and then it is a fresh fit, of the
  // pairs and offsets that `candidates` gives.
  void begin_if_due(const Window& window, const std::function<Scaling()>& candidates);

  // Puts a refit into effect if it is due at this bin, and says whether fit() has changed.
  bool collect(BinIndex bin, Status& status);

  // Waits for the running refit, for as long as the options allow. Says whether none is running any more.
  bool wait();

  // The fit in effect, or null.
  const Fit* fit() const { return fit_.get(); }

  // A refit that is still running is not saved. A copy shares it, so another thread can wait() on the copy
  // and then save that.
  template <typename Archive>
  void serialize(Archive& archive) {
    archive(fit_, finished_, due_, next_refit_, next_fresh_fit_, next_search_);
  }

 private:
  Options options_;
  TimeScales scales_;
  std::int64_t delay_bins_;
  std::int64_t interval_bins_;
  std::shared_ptr<Fit> fit_;
  std::optional<FitResult> finished_;
  BinIndex due_{};
  bool late_ = false;
  std::optional<BinIndex> next_refit_;
  std::optional<BinIndex> next_fresh_fit_;
  std::optional<BinIndex> next_search_;
  std::shared_ptr<Fitter> fitter_;
  std::shared_future<FitResult> running_;
  BackgroundThread thread_;
};

}  // namespace lacuna::completion
