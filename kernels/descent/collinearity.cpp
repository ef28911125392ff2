#include "kernels/descent/collinearity.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <tuple>
#include <utility>
#include <vector>

namespace lacuna::kernels::descent {
namespace {

// In size; it takes about 0.46 in each mode. Unrelated components have next to none.
constexpr double least_collinear_cosine = 0.1;
// An epoch has stalled if it leaves more than this share of the misfit.
constexpr double stalled_share = 0.998;
// A trial must do clearly better, since the misfit leaves out the penalties.
constexpr double winning_share = 0.99;
constexpr unsigned trial_epochs = 10;

constexpr std::array modes{&Factors::origin, &Factors::destination, &Factors::time};

// The inner products of each mode's columns.
class Overlaps {
 public:
  explicit Overlaps(const Factors& factors) : rank_(factors.rank), sums_(mode_count * rank_ * rank_) {
    for (std::size_t mode = 0; mode < mode_count; ++mode) {
      const std::vector<float>& factor = factors.*modes[mode];
      for (std::size_t first = 0; first < factor.size(); first += rank_) {
        const float* row = &factor[first];
        for (std::size_t r = 0; r < rank_; ++r) {
          float* line = &sums_[(mode * rank_ + r) * rank_];
          for (std::size_t s = 0; s < rank_; ++s) line[s] += row[r] * row[s];
        }
      }
    }
  }

  float in_mode(std::size_t mode, std::size_t r, std::size_t s) const {
    return sums_[(mode * rank_ + r) * rank_ + s];
  }

  double of_components(std::size_t r, std::size_t s) const {
    return double{in_mode(0, r, s)} * in_mode(1, r, s) * in_mode(2, r, s);
  }

 private:
  std::size_t rank_;
  std::vector<float> sums_;
};

struct CollinearPair {
  double cosine = 0;
  std::size_t weaker = 0;
  std::size_t stronger = 0;
};

// The most alike choose first, and no component is chosen twice.
std::vector<CollinearPair> find_collinear(const Overlaps& overlaps, std::size_t rank) {
  std::vector<CollinearPair> alike;
  for (std::size_t r = 0; r < rank; ++r) {
    for (std::size_t s = 0; s < r; ++s) {
      const double one = overlaps.of_components(r, r);
      const double other = overlaps.of_components(s, s);
      const double cosine =
          one * other > 0 ? std::abs(overlaps.of_components(r, s)) / std::sqrt(one * other) : 0;
      if (cosine > least_collinear_cosine)
        alike.push_back(one > other ? CollinearPair{cosine, s, r} : CollinearPair{cosine, r, s});
    }
  }
  std::ranges::stable_sort(alike, std::greater{}, &CollinearPair::cosine);
  std::vector<CollinearPair> chosen;
  std::vector<bool> is_taken(rank);
  for (const CollinearPair& pair : alike) {
    if (is_taken[pair.weaker] || is_taken[pair.stronger]) continue;
    is_taken[pair.weaker] = is_taken[pair.stronger] = true;
    chosen.push_back(pair);
  }
  return chosen;
}

bool have_one_cost(const SweepOptions& one, const SweepOptions& other) {
  const auto terms = [](const SweepOptions& options) {
    return std::tuple(options.ridge, options.time_ridge, options.smoothness, options.huber);
  };
  return terms(one) == terms(other);
}

class SeparatingEngine final : public Engine {
 public:
  explicit SeparatingEngine(std::unique_ptr<TuckerEngine> engine) : engine_(std::move(engine)) {}

  void load(const Tensor& tensor) override { engine_->load(tensor); }

  void set_factors(const Factors& factors) override {
    engine_->set_factors(factors);
    progress_ = {};
  }

  Factors factors() const override { return progress_.trial ? progress_.trial->stalled : engine_->factors(); }

  void run_epoch(const SweepOptions& options) override {
    if (!have_one_cost(options, options_)) {
      if (progress_.trial) engine_->set_factors(progress_.trial->stalled);
      progress_ = {};
      options_ = options;
    }
    engine_->run_epoch(options);
    if (!progress_.has_given_up) review(engine_->misfit());
  }

  std::size_t peak_bytes() const override { return engine_->peak_bytes(); }

 private:
  struct Trial {
    Factors stalled;
    double misfit = 0;
    unsigned epochs = 0;
  };

  struct Progress {
    double misfit = std::numeric_limits<double>::infinity();
    unsigned stalled_epochs = 0;
    std::optional<Trial> trial;
    bool has_given_up = false;
  };

  void review(double misfit) {
    std::optional<Trial>& trial = progress_.trial;
    if (trial && misfit < winning_share * trial->misfit) trial.reset();
    if (trial && ++trial->epochs == trial_epochs) {
      engine_->set_factors(trial->stalled);
      progress_ = {.has_given_up = true};
      return;
    }
    progress_.stalled_epochs = misfit < stalled_share * progress_.misfit ? 0 : progress_.stalled_epochs + 1;
    progress_.misfit = misfit;
    // A look can cost as much as an epoch on the GPU, so a fit that is done is looked at ever more seldom.
    if (!std::has_single_bit(progress_.stalled_epochs)) return;
    Factors stalled = engine_->factors();
    const std::optional<Factors> separated = separate_collinear(stalled);
    if (!separated) return;
    engine_->set_factors(*separated);
    progress_ = {.trial = trial ? std::move(*trial) : Trial{std::move(stalled), misfit}};
  }

  std::unique_ptr<TuckerEngine> engine_;
  SweepOptions options_;
  Progress progress_;
};

}  // namespace

std::optional<Factors> separate_collinear(Factors factors) {
  const Overlaps overlaps(factors);
  const std::vector<CollinearPair> all = find_collinear(overlaps, factors.rank);
  if (all.empty()) return std::nullopt;
  for (const auto& [cosine, weaker, stronger] : all) {
    for (std::size_t mode = 0; mode < mode_count; ++mode) {
      const float share =
          overlaps.in_mode(mode, weaker, stronger) / overlaps.in_mode(mode, stronger, stronger);
      std::vector<float>& factor = factors.*modes[mode];
      for (std::size_t first = 0; first < factor.size(); first += factors.rank) {
        factor[first + weaker] -= share * factor[first + stronger];
      }
    }
  }
  return factors;
}

std::unique_ptr<Engine> with_collinear_separated(std::unique_ptr<TuckerEngine> engine) {
  return std::make_unique<SeparatingEngine>(std::move(engine));
}

}  // namespace lacuna::kernels::descent
