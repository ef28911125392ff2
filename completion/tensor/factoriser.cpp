#include "completion/tensor/factoriser.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <utility>

#include "kernels/cpu/team.hpp"

namespace lacuna::completion {

namespace {

constexpr struct FitTuning {
  // Larger errors count by their size and not by their square; in scaled values.
  float huber_threshold = 1.F;
  // A bin is worth less as evidence the finer the bins are, since noise lasts; so penalties are per hour.
  float ridge_per_hour = 3.F;
  float least_density = 0.01F;  // that the ridge is scaled by
  float time_ridge_share = 0.05F;
  // The penalty on the time factor's steps, per square hour, and the rounds in which it is applied.
  float stiffness = 4.F;
  std::uint32_t smoothing_rounds = 6;
  // A full ridge from a random start collapses the fit to zero, so it is brought in over the first sweeps.
  int cold_sweeps = 10;
  int easing_sweeps = 3;
  float easing_step = 0.25F;
  // The components after the first begin at this part of their projection, so that the common cycle leads.
  float minor_start_divisor = 4.F;
  // No factor of a sound fit to values of about 1 comes near this.
  float largest_factor = 1e3F;
} fit_tuning;

kernels::SweepOptions sweep_options(const kernels::Solver& solver, const Fit& fit, float hour) {
  const float cells = static_cast<float>(fit.pairs.size()) * static_cast<float>(solver.shape().bins);
  const float density =
      std::max(static_cast<float>(solver.entry_count()) / std::max(cells, 1.F), fit_tuning.least_density);
  const float ridge = fit.penalty * fit_tuning.ridge_per_hour * hour * density;
  return {.ridge = ridge,
          .time_ridge = fit_tuning.time_ridge_share * ridge,
          .smoothness = fit_tuning.stiffness * hour * hour,
          .smoothing_rounds = fit_tuning.smoothing_rounds,
          .huber = fit_tuning.huber_threshold};
}

// Node rows begin near 1, since most of what pairs share is a common cycle.
kernels::Factors starting_factors(kernels::Shape shape, std::size_t rank) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): every fit must start alike
  const auto rows = [&](std::size_t count) {
    std::vector<float> factor(count * rank);
    for (std::size_t index = 0; index < factor.size(); ++index) {
      const float uniform = static_cast<float>(random()) / static_cast<float>(std::minstd_rand::max());
      factor[index] = index % rank == 0 ? 1 : 2 * uniform - 1;
    }
    return factor;
  };
  return {.rank = rank, .origin = rows(shape.origins), .destination = rows(shape.destinations)};
}

// The projection of each bin on each starting component: a first time factor that points at the data.
std::vector<float> starting_time_factor(std::span<const kernels::Projection> projections, std::size_t rank) {
  std::vector<float> time;
  time.reserve(projections.size() * rank);
  for (const auto& [sums, entries] : projections) {
    const float count = static_cast<float>(entries) + 1;
    for (std::size_t r = 0; r < rank; ++r)
      time.push_back(sums[r] / (r == 0 ? count : fit_tuning.minor_start_divisor * std::sqrt(count)));
  }
  return time;
}

// The last fit's time rows, moved to where the window now is. New bins repeat the newest row.
std::vector<float> slid_time_factor(const Fit& last, const Window& window) {
  const std::size_t rank = last.factors.rank;
  std::vector<float> time;
  time.reserve(window.slabs().size() * rank);
  for (BinIndex bin = window.first(); bin < window.end(); ++bin) {
    const auto row = static_cast<std::size_t>(
        std::clamp<std::int64_t>(bin - last.first, 0, static_cast<std::int64_t>(last.periods()) - 1));
    const std::span values(&last.factors.time[row * rank], rank);
    time.insert(time.end(), values.begin(), values.end());
  }
  return time;
}

// A thread costs more to start and to wait for than it gains on fewer entries.
std::size_t threads_for(const Window& window, const Options& options) {
  constexpr std::size_t entries_per_thread = 5000;
  return std::min(kernels::cpu::thread_count(options.threads), window.entries() / entries_per_thread + 1);
}

bool is_sound(const kernels::Factors& factors) {
  const auto sound = [](const std::vector<float>& factor) {
    return std::ranges::all_of(factor,
                               [](float value) { return std::abs(value) < fit_tuning.largest_factor; });
  };
  return sound(factors.origin) && sound(factors.destination) && sound(factors.time) && sound(factors.pair);
}

}  // namespace

template <typename Attempt>
FitResult Factoriser::on_any_backend(Attempt attempt) {
  try {
    return attempt();
  } catch (const kernels::DeviceError& error) {
    options_.backend = kernels::Backend::cpu;
    solver_.reset();
    FitResult result = attempt();
    result.device_error = error.what();
    return result;
  }
}

FitResult Factoriser::fit(const Window& window, Scaling pairs, FitSettings settings) {
  Fit start{.pairs = std::move(pairs), .penalty = settings.penalty};
  start.factors = starting_factors(shape_of(window, start.pairs), settings.rank);
  return on_any_backend([&] {
    start.factors.time = starting_time_factor(load(window, start), settings.rank);
    solver_->set_factors(start.factors);
    kernels::SweepReport report;
    for (int sweep = 0; sweep < fit_tuning.cold_sweeps; ++sweep) {
      kernels::SweepOptions options = sweep_options(*solver_, start, hour_);
      const float eased =
          std::pow(fit_tuning.easing_step, static_cast<float>(std::max(fit_tuning.easing_sweeps - sweep, 0)));
      options.ridge *= eased;
      options.time_ridge *= eased;
      report = solver_->sweep(options);
    }
    return finish(start, report);
  });
}

FitResult Factoriser::refit(const Window& window, const Fit& last) {
  return on_any_backend([&] {
    if (solver_ && window.first() < held_.end()) {
      catch_up(window, last.pairs);
    } else {
      load(window, last);
    }
    kernels::Factors factors = last.factors;
    factors.time = slid_time_factor(last, window);
    solver_->set_factors(factors);
    return finish(last, solver_->sweep(sweep_options(*solver_, last, hour_)));
  });
}

void Factoriser::unload() {
  if (solver_ && solver_->resident_window() == nullptr) solver_.reset();
}

std::vector<kernels::Projection> Factoriser::load(const Window& window, const Fit& start) {
  unload();
  if (std::exchange(rank_, start.factors.rank) != start.factors.rank) solver_.reset();
  if (!solver_) {
    solver_ = options_.make_solver({.backend = options_.backend,
                                    .method = options_.method,
                                    .rank = rank_,
                                    .threads = threads_for(window, options_)});
  }
  held_ = window;
  return load_and_project(*solver_, window, start.pairs, start.factors, workers_);
}

void Factoriser::catch_up(const Window& window, const Scaling& pairs) {
  if (window.first() > held_.first()) {
    solver_->evict(static_cast<std::uint32_t>(window.first() - held_.first()));
  }
  for (BinIndex bin = window.first(); bin < window.end(); ++bin) {
    if (bin >= held_.end()) {
      solver_->append(scaled_slab(window.at(bin), pairs));
    } else if (window.at(bin) != held_.at(bin)) {
      solver_->replace(static_cast<std::uint32_t>(bin - window.first()), scaled_slab(window.at(bin), pairs));
    }
  }
  held_ = window;
}

FitResult Factoriser::finish(const Fit& start, const kernels::SweepReport& report) {
  FitResult result{.imbalance = report.imbalance};
  kernels::Factors factors = solver_->factors();
  if (is_sound(factors)) {
    result.fit = Fit{.pairs = start.pairs,
                     .prior = start.prior,
                     .factors = std::move(factors),
                     .first = held_.first(),
                     .penalty = start.penalty};
  } else {
    solver_.reset();  // it may hold another scaling than the last good fit's
  }
  return result;
}

}  // namespace lacuna::completion
