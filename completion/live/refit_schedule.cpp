#include "completion/live/refit_schedule.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace lacuna::completion {

namespace {

constexpr struct RefitTuning {
  // The least time that a refit is given, in whole bins.
  Duration refit_delay = std::chrono::seconds(30);
  std::int64_t delays_per_window = 20;  // at least, so that a short window is not stale
  // With a window of a week, a refit comes every three hours and a fresh fit every day.
  std::int64_t refits_per_window = 56;
  std::int64_t fresh_fits_per_window = 7;
  // A window that is still filling changes faster, and is fitted this often for the length that it has.
  std::int64_t refits_while_filling = 8;
  std::int64_t fresh_fits_while_filling = 2;
  // Rank and penalty are chosen again after a window, or once it has grown by this many times its length.
  std::int64_t search_growth = 3;
} refit_tuning;

}  // namespace

RefitSchedule::RefitSchedule(BinGrid grid, const Options& options)
    : options_(options),
      scales_(grid, options.window),
      delay_bins_(std::clamp<std::int64_t>(refit_tuning.refit_delay / grid.width, 1,
                                           scales_.window / refit_tuning.delays_per_window + 1)),
      interval_bins_(options.refit_interval ? *options.refit_interval / grid.width
                                            : scales_.window / refit_tuning.refits_per_window),
      fitter_(std::make_shared<Fitter>(options, scales_, longest_period(scales_))) {}

void RefitSchedule::begin_if_due(const Window& window, const std::function<Scaling()>& candidates) {
  const BinIndex bin = window.end() - 1;
  const auto held = static_cast<std::int64_t>(window.slabs().size());
  if (options_.rank == 0U || running_.valid() || finished_ || bin < next_refit_ ||
      std::cmp_less(window.measured_bins(), scales_.warm_up() / 2)) {
    return;
  }
  const std::int64_t interval = std::min(interval_bins_, held / refit_tuning.refits_while_filling);
  next_refit_ = bin + interval;
  // A fit ages slowly, so each has until the next begins, and a replay seldom waits for it.
  due_ = bin + std::max(interval, delay_bins_);

  if (fit_ && bin < next_fresh_fit_) {
    running_ = thread_.run([fitter = fitter_, window, last = fit_] { return fitter->refit(window, *last); });
    return;
  }
  next_fresh_fit_ =
      bin + std::min(std::max(scales_.window / refit_tuning.fresh_fits_per_window, scales_.warm_up()),
                     held / refit_tuning.fresh_fits_while_filling);
  const Search search = bin >= next_search_ ? Search::any_rank : Search::none;
  if (search != Search::none)
    next_search_ = bin + std::min(scales_.window, refit_tuning.search_growth * held);
  running_ = thread_.run([fitter = fitter_, window, search, pairs = candidates(),
                          start = fit_ ? fit_->settings() : FitSettings{}]() mutable {
    return fitter->fit(window, std::move(pairs), start, search);
  });
}

bool RefitSchedule::wait() {
  if (!running_.valid()) return true;
  if (options_.refit_patience && running_.wait_for(*options_.refit_patience) != std::future_status::ready) {
    return false;
  }
  finished_ = std::exchange(running_, {}).get();
  return true;
}

bool RefitSchedule::collect(BinIndex bin, Status& status) {
  if (bin < due_) return false;
  // A refit that is already late is not waited for again.
  if (late_ && running_.valid() && running_.wait_for(Duration::zero()) != std::future_status::ready) {
    return false;
  }
  late_ = !wait();
  if (late_) ++status.late_refits;
  if (!finished_) return false;
  FitResult result = std::move(*finished_);
  finished_.reset();
  if (result.device_error) {
    status.device_error = *result.device_error;
    ++status.device_failures;
    status.backend = kernels::Backend::cpu;
  }
  if (!result.fit) {
    ++status.rejected_refits;
    return false;
  }
  fit_ = std::make_shared<Fit>(std::move(*result.fit));
  ++status.refits;
  status.last_refit = bin;
  status.refit_seconds = result.seconds;
  status.imbalance = result.imbalance;
  return true;
}

}  // namespace lacuna::completion
