#include "completion/tensor/fitter.hpp"

#include <malloc.h>

#include <chrono>
#include <utility>

#include "completion/workers.hpp"

namespace lacuna::completion {

namespace {

// Loading a large solver is a peak of memory. What other threads have freed would be of no use to it, nor
// what it frees to them.
void return_free_memory(const Window& periods) {
  constexpr std::size_t large_entries = 100'000;
  if (periods.entries() >= large_entries) malloc_trim(0);
}

}  // namespace

Fitter::Fitter(const Options& options, const TimeScales& scales, std::int64_t period_bins)
    : options_(options),
      workers_(make_workers(options.threads)),
      periods_(period_bins),
      hour_(scales.hour / static_cast<float>(period_bins)),
      factoriser_(options, hour_, workers_) {}

template <typename Factorise>
FitResult Fitter::timed(const Window& window, Factorise factorise) {
  const auto start = std::chrono::steady_clock::now();
  FitResult result = factorise(periods_.of(window, workers_));
  if (result.fit) result.fit->period_bins = periods_.bins_each();
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

FitResult Fitter::fit(const Window& window, Scaling candidates, FitSettings settings, Search search) {
  settings.rank = options_.rank.value_or(settings.rank);
  factoriser_.unload();  // before the trials take their memory
  return timed(window, [&](const Window& periods) {
    BusyPairs busy = scale_busy_pairs(std::move(candidates), periods, hour_, workers_);
    settings = choose_fit_settings(periods, busy.pairs, settings, search, hour_, options_, workers_);
    return_free_memory(periods);
    FitResult result = factoriser_.fit(periods, std::move(busy.pairs), settings);
    return_free_memory(periods);
    if (result.fit) result.fit->prior = std::move(busy.prior);
    return result;
  });
}

FitResult Fitter::refit(const Window& window, const Fit& last) {
  return timed(window, [&](const Window& periods) { return factoriser_.refit(periods, last); });
}

}  // namespace lacuna::completion
