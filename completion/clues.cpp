#include "completion/clues.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "completion/cholesky.hpp"

namespace lacuna::completion {

namespace {

using namespace lanes;
using GuideSet = std::array<Series, Guides::count>;
using Slopes = std::array<Lanes, Guides::count>;

// Before the data speak, a guide's slope is taken to lie within about this of zero.
constexpr float slope_prior = 0.3F;
constexpr float regression_outlier = 2.F;
constexpr float burst_limit = 2.F;
constexpr float nearby_hours = 1.F;

Lanes mean_size(const Series& values, const Series& seen) {
  Average size;
  for (std::size_t bin = 0; bin < values.size(); ++bin) size.add(abs(values[bin]), seen[bin], 1);
  return size.mean + 1e-4F;
}

// Generalised least squares with a ridge: on whitened series, since what the guides leave is persistent.
Slopes regress(const PanelBlock& own, const GuideSet& guides, const Dynamics& dynamics) {
  constexpr std::size_t size = Guides::count;
  const Series target = whiten(own.values, own.seen, dynamics);
  GuideSet white;
  for (std::size_t k = 0; k < size; ++k) white[k] = whiten(guides[k], own.seen, dynamics);
  const Lanes noise = mean_size(target, own.seen);
  Slopes slopes{};
  for (int round = 0; round < 3; ++round) {
    std::array<Lanes, size * size> gram{};
    Slopes pull{};
    for (std::size_t bin = 0; bin < target.size(); ++bin) {
      Lanes error = target[bin];
      for (std::size_t k = 0; k < size; ++k) error -= slopes[k] * white[k][bin];
      const Lanes weight = 1 / (noise * max(noise, abs(error) / regression_outlier));
      for (std::size_t k = 0; k < size; ++k) {
        pull[k] += weight * white[k][bin] * target[bin];
        for (std::size_t j = 0; j <= k; ++j) gram[k * size + j] += weight * white[k][bin] * white[j][bin];
      }
    }
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      std::array<double, size * size> matrix{};
      std::array<double, size> solution{};
      std::ranges::transform(gram, matrix.begin(), [&](Lanes sums) { return sums[lane]; });
      std::ranges::transform(pull, solution.begin(), [&](Lanes sums) { return sums[lane]; });
      for (std::size_t k = 0; k < size; ++k) matrix[k * size + k] += 1 / (slope_prior * slope_prior);
      solve_positive_definite(matrix, solution);
      for (std::size_t k = 0; k < size; ++k) slopes[k][lane] = static_cast<float>(solution[k]);
    }
  }
  return slopes;
}

// The mean of the values seen around each bin, over about `reach` bins each way.
Series mean_nearby(const Series& values, const Series& seen, float reach) {
  const std::size_t bins = values.size();
  const float keep = keep_for(reach);
  std::vector<Average> before(bins);
  Average running;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    running.add(values[bin], seen[bin], keep);
    before[bin] = running;
  }
  Series means(bins);
  running = {};
  for (std::size_t bin = bins; bin-- > 0;) {
    before[bin].add(running.mean, running.weight, 1);
    means[bin] = before[bin].mean;
    running.add(values[bin], seen[bin], keep);
  }
  return means;
}

// The series behind a block's clues.
struct Study {
  Study(const PanelBlock& own, const GuideSet& guides, Persistence& persistence, const Pace& pace);

  Series guided;  // the regression
  Series rest;    // what it leaves
  Smoothed smoothed;
  Series alone;    // smoothed without guides
  Series calm;     // `rest`, smoothed without its bursts
  Series lasting;  // the same over many hours
  Series unrest;   // the size of the smoother's errors nearby
  GuideSet bends;  // what each guide does that its values at the measured bins do not foretell
  Slopes slopes{};
  Lanes noise{};
  Lanes core{};  // the size of `rest` without its bursts
};

Study::Study(const PanelBlock& own, const GuideSet& guides, Persistence& persistence, const Pace& pace)
    : guided(own.values.size()),
      rest(own.values),
      alone(smooth(own.values, own.seen, persistence.alone).means),
      slopes(regress(own, guides, persistence.alone)) {
  const std::size_t bins = rest.size();
  Average centre;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    for (std::size_t k = 0; k < Guides::count; ++k) guided[bin] += slopes[k] * guides[k][bin];
    rest[bin] -= guided[bin];
    centre.add(rest[bin], own.seen[bin], 1);
  }
  // From the mean toward the median.
  core = own.spread;
  for (int round = 0; round < 4; ++round) {
    Average pull;
    Average size;
    for (std::size_t bin = 0; bin < bins; ++bin) {
      pull.add(clip(rest[bin] - centre.mean, core), own.seen[bin], 1);
      size.add(min(abs(rest[bin] - centre.mean), 2 * core), own.seen[bin], 1);
    }
    centre.mean += pull.mean;
    core = size.mean + 1e-4F;
  }
  Series tamed(bins);
  for (std::size_t bin = 0; bin < bins; ++bin) {
    guided[bin] += centre.mean;
    rest[bin] -= centre.mean;
    tamed[bin] = clip(rest[bin], burst_limit * core);
  }
  if (!persistence.guided) persistence.guided = choose_dynamics(rest, own.seen, pace.hour);
  const Dynamics& dynamics = *persistence.guided;
  smoothed = smooth(rest, own.seen, dynamics);
  calm = smooth(tamed, own.seen, dynamics).means;
  lasting = mean_nearby(tamed, own.seen, 8 * pace.hour);
  Series errors(bins);
  for (std::size_t bin = 0; bin < bins; ++bin) {
    errors[bin] = abs(rest[bin] - smoothed.means[bin]) / sqrt(smoothed.variances[bin]);
  }
  noise = mean_size(errors, own.seen);
  unrest = mean_nearby(errors, own.seen, nearby_hours * pace.hour);
  for (std::size_t k = 0; k < Guides::count; ++k) {
    bends[k] = smooth(guides[k], own.seen, dynamics).means;
    std::ranges::transform(guides[k], bends[k], bends[k].begin(), std::minus{});
  }
}

// `near` holds the two measured bins before the cell and the two after, in order; at an end they repeat.
Clues clues_at(const PanelBlock& own, const Study& study, std::size_t lane, std::size_t bin,
               std::array<std::size_t, 4> near, std::array<float, 2> company, float hour) {
  const auto at = [&](const Series& series, std::size_t where) { return series[where][lane]; };
  const auto distance = [&](std::size_t other) {
    return std::abs(static_cast<float>(other) - static_cast<float>(bin));
  };
  // The nearer side comes first, so that what is learnt of one side holds for the other.
  if (distance(near[2]) < distance(near[1])) std::ranges::reverse(near);
  const auto [close_next, close, far, far_next] = near;
  const float far_share = distance(close) / (distance(close) + distance(far));
  const auto line = [&](float from, float to) { return from + far_share * (to - from); };

  const float rest = at(study.smoothed.means, bin);
  const float estimate = at(study.guided, bin) + rest;
  const float noise = study.noise[lane];
  Clues clues{.estimate = estimate,
              .deviation = noise * std::sqrt(at(study.smoothed.variances, bin)) + 1e-3F};
  clues.rivals = {at(study.rest, close) - rest,
                  at(study.rest, far) - rest,
                  at(study.rest, close_next) - rest,
                  at(study.rest, far_next) - rest,
                  line(at(study.rest, close), at(study.rest, far)) - rest,
                  line(at(own.values, close), at(own.values, far)) - estimate,
                  std::log(line(std::exp(at(own.values, close)), std::exp(at(own.values, far)))) - estimate,
                  at(study.alone, bin) - estimate,
                  at(study.calm, bin) - rest,
                  at(study.lasting, bin) - rest,
                  -rest,
                  clues.deviation};
  for (std::size_t k = 0; k < Guides::count; ++k) {
    clues.rivals[Clues::rival_count - 1 - k] =
        at(study.bends[k], bin) * (0.2F + std::abs(study.slopes[k][lane]));
  }
  const auto agreement = [&](std::size_t one, std::size_t other) {
    return 1 + std::log(std::abs(at(own.values, one) - at(own.values, other)) + 0.01F) / 2;
  };
  clues.context = {1 / distance(close),
                   1 / distance(far),
                   std::log(distance(close) / hour) / 2,
                   std::log(distance(far) / hour) / 2,
                   std::log(distance(close_next) / distance(close)),
                   4 * far_share - 1,
                   std::log(clues.deviation) + 2,
                   std::log(clues.deviation / study.core[lane]),
                   std::log(own.spread[lane] / study.core[lane]),
                   std::log(at(study.unrest, bin) / noise + 0.1F),
                   estimate,
                   close == far ? 1.F : 0.F,
                   agreement(close, far),
                   agreement(close, close_next),
                   agreement(far, far_next),
                   at(own.values, close) - estimate,
                   2 * company[0] - 1,
                   2 * company[1] - 1};
  return clues;
}

}  // namespace

void gather_clues(const Panel& panel, std::size_t block, const Guides& guides, Persistence& persistence,
                  const Pace& pace, const std::function<bool(std::size_t, std::size_t)>& wanted,
                  const std::function<void(std::size_t, std::size_t, const Clues&)>& visit) {
  const PanelBlock& own = panel.blocks[block];
  const Study study(own, guides.of(block), persistence, pace);
  const std::size_t end = std::min((block + 1) * lane_count, panel.pairs.size());
  for (std::size_t pair = block * lane_count; pair < end; ++pair) {
    std::vector<std::size_t> measured;
    for (std::size_t bin = 0; bin < panel.bins; ++bin) {
      if (panel.seen(pair, bin) > 0) measured.push_back(bin);
    }
    if (measured.empty()) continue;
    std::ptrdiff_t next = 0;
    const auto nearby = [&](std::ptrdiff_t step) {
      return measured[static_cast<std::size_t>(
          std::clamp<std::ptrdiff_t>(next + step, 0, std::ssize(measured) - 1))];
    };
    for (std::size_t bin = 0; bin < panel.bins; ++bin) {
      if (panel.seen(pair, bin) > 0) {
        ++next;
      } else if (wanted(pair, bin)) {
        visit(pair, bin,
              clues_at(own, study, pair % lane_count, bin, {nearby(-2), nearby(-1), nearby(0), nearby(1)},
                       guides.company(pair, bin), pace.hour));
      }
    }
  }
}

}  // namespace lacuna::completion
