// Stochastic gradient descent on the pairs × time matrix, x(p, t) ≈ Σᵣ P(p, r) · C(t, r), in the
// conflict-free order of block_grid.hpp. The options' ridge is on the rows of P. An epoch has three parts.
//
// 1. Step sizes. A component's *power* is its mean square over the entries. A row's curvature is about its
//    mass times the other factor's power, and its steps are γ[r] = rate / that: whatever its mass, one epoch
//    takes a row the share 1 − exp(−rate) of the way to its best value.
// 2. For each entry, with residual ρ and weight w, Huber's included, an implicit step, which cannot
// overshoot:
//
//        e = w·ρ / (1 + w · Σᵣ (γp[r]·c[r]² + γc[r]·p[r]²)),    p += e · γp ∘ c,    c += e · γc ∘ p
//
// 3. The penalties, as one proximal step: each element is tied to where part 2 left it with the row's
//    `hold`, and pulled by the ridge and, in red-black rounds, by its neighbouring bins.
#pragma once

#include <cstddef>
#include <vector>

#include "kernels/descent/block_grid.hpp"
#include "kernels/descent/engine.hpp"

namespace lacuna::kernels::descent {

// A higher rate remembers too few of a row's entries: at 1.5, the variance of its estimate is 1.2 times that
// of least squares.
inline constexpr float learning_rate = 1.5F;
inline constexpr float epoch_share = 0.777F;  // 1 − exp(−learning_rate)

// Added to each power, so that a component near zero does not get huge steps. Values are about 1.
inline constexpr float least_power = 0.01F;

// With this hold, parts 2 and 3 balance where the penalised cost is least.
template <typename Real>
constexpr Real hold(Real mass, Real other_power) {
  return mass * other_power / epoch_share;
}

// The minimum of held·(x − anchor)² + ridge·x² + smoothness · Σ (x − neighbour)², or 0 if all is flat.
template <typename Real>
constexpr Real penalised(Real anchor, Real held, Real ridge, Real smoothness, int neighbours,
                         Real neighbour_sum) {
  const Real stiffness = held + ridge + smoothness * neighbours;
  return stiffness > 0 ? (held * anchor + smoothness * neighbour_sum) / stiffness : 0;
}

struct MatrixModel {
  std::vector<float> pairs;  // P, in the grid's order
  std::vector<float> bins;   // C
};

// A pair begins with its row in the factors, or else with A(i) ∘ B(j). The factors that come back have a row
// for each pair with entries, and zeros for A and B.
class SgdEngine : public Engine {
 public:
  SgdEngine(std::size_t rank, std::size_t width) : rank_(rank), width_(width) {}

  void load(const Tensor& tensor) final;
  void set_factors(const Factors& factors) final;
  Factors factors() const final;

  std::size_t width() const { return width_; }

  // The rows of a group of pairs fit in a GPU block's shared memory, and in a core's cache.
  static constexpr std::size_t group_bytes = std::size_t{96} * 1024;
  static std::uint32_t most_members(std::size_t rank);

 private:
  virtual void set_grid(BlockGrid grid) = 0;
  virtual void set_model(MatrixModel model) = 0;
  virtual MatrixModel model() const = 0;

  std::size_t rank_;
  std::size_t width_;
  Shape shape_;
  std::vector<std::uint64_t> sorted_keys_;
  std::vector<std::uint32_t> grid_rows_;  // of those keys
};

}  // namespace lacuna::kernels::descent
