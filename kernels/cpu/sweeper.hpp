// One ALS sweep over a Window. Each update forms the shares of its rows' normal equations, in chunks whose
// bounds depend on the data alone, then adds each row's shares in order and solves. So the bits of the result
// do not depend on which thread did what, nor on how many there are.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/cpu/arithmetic.hpp"
#include "kernels/cpu/factor.hpp"
#include "kernels/cpu/memory.hpp"
#include "kernels/cpu/team.hpp"
#include "kernels/cpu/window.hpp"
#include "kernels/solver.hpp"

namespace lacuna::kernels::cpu {

class Sweeper {
 public:
  Sweeper(std::size_t rank, const Window& window, std::array<Factor, 3>& factors, Memory& memory, Team& team);

  // Returns the imbalance of the worst pass.
  double sweep(const SweepOptions& options);

 private:
  // A run of a row's listed entries, or of a node's dense pairs.
  struct Chunk {
    std::uint32_t row = 0;
    bool is_dense = false;
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  // The dense block's fibres run along the bins of a pair, or along the pairs of a bin.
  enum Direction : std::uint8_t { along_bins, along_pairs };

  struct Penalty {
    float ridge = 0;
    float smoothness = 0;
    std::size_t rounds = 1;
  };

  // Every other row from `first_row`, so that no two are neighbours.
  struct Group {
    std::size_t first_row = 0;
    std::size_t count = 0;
    float* systems = nullptr;
  };

  void form_fibres(Direction direction, float huber);
  Basis basis(std::size_t segment, std::size_t cells);
  void write_coefficients(Direction direction, std::size_t fibre, float* coefficients) const;
  float* fibre_system(std::size_t fibre, std::size_t segment);

  void plan_chunks(Mode mode);
  double form_chunks(Mode mode, float huber);
  void form_listed(Mode mode, const Chunk& chunk, float huber, float* system) const;
  void fold_pairs(Mode mode, const Chunk& chunk, float* system);

  void solve(Mode mode, const Penalty& penalty);
  void factorise(Mode mode, const Group& group, const Penalty& penalty, std::size_t worker);
  void substitute(Factor& factor, const Group& group, float smoothness) const;

  std::size_t rank_;
  const Window& window_;
  std::array<Factor, 3>& factors_;
  Team& team_;
  std::unique_ptr<Arithmetic> arithmetic_;
  std::array<BalancedLoop, 3> loops_;

  std::size_t segments_ = 0;  // in each fibre
  Array<float> bases_;
  Array<float> fibre_systems_;
  Array<BundleScratch> bundle_scratch_;

  std::vector<Chunk> chunks_;
  std::vector<float> chunk_cycles_;
  std::vector<std::size_t> first_chunks_;  // of each row, and then the end
  Array<float> chunk_systems_;
  Array<float> totals_;  // a group's systems, for each worker
  Array<float> groups_;
};

}  // namespace lacuna::kernels::cpu
