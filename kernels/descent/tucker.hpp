// FastTuckerPlus (Li et al., IEEE TPDS 2025), made repeatable and given step sizes of its own.
//
// Each mode has factor rows a and a square core B. With c = a·B, an entry's prediction is Σᵣ Π c[r] over its
// three rows, so the c are CP factors, and the cost is the one of kernels/solver.hpp. For one row, let d be
// the element-wise product of an entry's other two c, e the entry's error and w its weight, Huber's included.
// Over a set of entries that holds the share s of the row's,
//
//     g = Σ w·e·d − s · (ridge · c + smoothness · Σ (c − c of a neighbouring bin))
//     D = Σ w·(|d| + spread·‖d‖₁)·‖d‖₁ + s · (ridge + 2 · smoothness · neighbours)
//
// g points downhill for c, and diag(D) bounds the curvature from above, by Gershgorin's theorem. An epoch
// solves the paper's two problems in turn, carrying that bound through B or through a:
//
//   1. for each batch of entries, all rows at once:   a[j] += η · Σᵣ B[j,r]·g[r] / Σᵣ |B[j,r]|·‖B[:,r]‖₁·D[r]
//   2. over all entries, all three cores at once:   B[j,r] += η · Σ a[j]·g[r] / Σ |a[j]|·‖a‖₁·D[r]
//
// Rows also have momentum, which starts from rest at set_model. collinearity.hpp takes a fit off its
// plateaus.
//
// The paper's threads overwrite one another's rows. Here a batch is grouped by the row that it updates, so
// each sum has one writer and a fixed order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/descent/engine.hpp"

namespace lacuna::kernels::descent {

inline constexpr std::uint32_t mode_count = 3;

// The rows of all modes are numbered together: origins, then destinations, then bins.
struct Modes {
  Modes() = default;
  explicit Modes(Shape shape)
      : first_destination(shape.origins),
        first_bin(first_destination + shape.destinations),
        rows(first_bin + shape.bins) {}

  // The mode after the last begins at `rows`.
  constexpr std::uint32_t first_row(std::uint32_t mode) const {
    if (mode < 2) return mode == 0 ? 0 : first_destination;
    return mode == 2 ? first_bin : rows;
  }
  constexpr std::uint32_t mode_of(std::uint32_t row) const {
    return (row >= first_destination ? 1 : 0) + (row >= first_bin ? 1 : 0);
  }

  std::uint32_t first_destination = 0;
  std::uint32_t first_bin = 0;
  std::uint32_t rows = 0;
};

// η · slope / curvature. Three modes that move at once can triple the curvature, so η is below 2/3. Near zero
// the cost is far from quadratic and the bound says little, so a step is also limited.
template <typename Real>
constexpr Real tucker_step(Real slope, Real curvature) {
  constexpr Real eta = 0.6F;
  constexpr Real limit = 0.25F;
  constexpr Real least_curvature = 1e-12F;
  const Real step = eta * slope / (curvature + least_curvature);
  if (step > -limit) return step < limit ? step : limit;
  return -limit;
}

// The share of a row's last move that it makes again. The bound D loosens with the rank, and this makes up
// for the shorter steps.
constexpr float momentum(std::size_t rank) {
  return std::clamp(1 - 4 / static_cast<float>(rank), 0.F, 0.75F);
}

// For a step over this many of a row's entries. Without it, g / D of a lone entry follows the sign of d, and
// so turns the least rounding into a whole step.
constexpr float spread(std::size_t rank, std::uint32_t entries) {
  return 2 / (static_cast<float>(rank) * static_cast<float>(entries > 0 ? entries : 1));
}

inline constexpr std::uint32_t batch_count = 16;

// A fixed scattering of the cells.
constexpr std::uint32_t batch_of(std::uint32_t origin, std::uint32_t destination, std::uint32_t bin) {
  std::uint64_t bits = pair_key(origin, destination) * 0x9E3779B97F4A7C15U + bin * 0xD1B54A32D192ED03U;
  bits = (bits ^ (bits >> 32)) * 0xBF58476D1CE4E5B9U;
  return static_cast<std::uint32_t>((bits >> 32) * batch_count >> 32);
}

// An entry as one of its rows sees it. The other rows are those of the next mode and the one after, in a
// ring.
struct alignas(16) Sample {
  std::uint32_t next_row = 0;
  std::uint32_t last_row = 0;
  float value = 0;
  float weight = 0;
};

// Every entry three times, ordered by row and then by batch.
struct Batches {
  Batches() = default;
  explicit Batches(const Tensor& tensor);  // throws std::length_error beyond 2³² samples

  Modes modes;
  std::vector<Sample> samples;
  std::vector<std::uint32_t> starts;  // of the samples of row · batch_count + batch, and their end
};

// The batches of one step: one for the factor rows, and all for the cores.
struct BatchRange {
  std::uint32_t first = 0;
  std::uint32_t end = batch_count;

  // s, given the row's part of Batches::starts. A row with no entries spreads its penalties evenly.
  constexpr float share(const std::uint32_t* starts) const {
    const std::uint32_t all = starts[batch_count] - starts[0];
    if (all == 0) return static_cast<float>(end - first) / batch_count;
    return static_cast<float>(starts[end] - starts[first]) / static_cast<float>(all);
  }
};

struct TuckerModel {
  std::size_t width = 0;
  Modes modes;
  std::vector<float> rows;   // a, by row
  std::vector<float> cores;  // B[j, r], by mode, then j

  // With each core the identity.
  static TuckerModel from(const Factors& factors, std::size_t width);
  Factors products(std::size_t rank) const;
};

class TuckerEngine : public Engine {
 public:
  TuckerEngine(std::size_t rank, std::size_t width) : rank_(rank), width_(width) {}

  void set_factors(const Factors& factors) final { set_model(TuckerModel::from(factors, width_)); }
  Factors factors() const final { return model().products(rank_); }

  virtual void set_model(const TuckerModel& model) = 0;
  virtual TuckerModel model() const = 0;

  // Σ w·e² over all entries, as the last epoch's step of the cores found it.
  virtual double misfit() const = 0;

  std::size_t rank() const { return rank_; }
  std::size_t width() const { return width_; }

 private:
  std::size_t rank_;
  std::size_t width_;
};

}  // namespace lacuna::kernels::descent
