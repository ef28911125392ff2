// What the gradient-descent methods share: the tensor is kept on the host, and an engine fits a copy of it.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "kernels/solver.hpp"

namespace lacuna::kernels::descent {

struct Tensor {
  Tensor() = default;
  Tensor(Shape shape, std::span<const Entry> entries, std::span<const float> weights);

  Shape shape() const { return {origins, destinations, static_cast<std::uint32_t>(slabs.size())}; }
  std::size_t entry_count() const;

  std::uint32_t origins = 0;
  std::uint32_t destinations = 0;
  std::deque<std::vector<SlabEntry>> slabs;  // each ascending by origin, then destination
};

// One method on one back end. Its arguments have been checked, and set_factors follows each load. It carries
// nothing over a call of set_factors, so a daemon that restores its factors goes on as if it had not stopped.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual void load(const Tensor& tensor) = 0;
  virtual void set_factors(const Factors& factors) = 0;
  virtual Factors factors() const = 0;
  virtual void run_epoch(const SweepOptions& options) = 0;  // returns when the factors are final
  virtual std::size_t peak_bytes() const = 0;
};

// After any change to the tensor, the next set_factors or sweep loads all of it into the engine again.
std::unique_ptr<Solver> make_solver(std::size_t rank, std::unique_ptr<Engine> engine);

// Engines pad each row with zeros to a *width*, which is a power of two. A zero component stays zero.
std::size_t width_for(std::size_t rank, std::size_t least_width);

// The same rows, cut or padded to another length.
std::vector<float> resize_rows(std::span<const float> rows, std::size_t length, std::size_t new_length);

template <typename T>
std::size_t bytes_of(const std::vector<T>& values) {
  return values.capacity() * sizeof(T);
}

}  // namespace lacuna::kernels::descent
