// One update of SGD, by a *team* of eight lanes.
#pragma once

#include "kernels/banks.hpp"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/sgd_kernels.hpp"

namespace lacuna::kernels::cuda::sgd {

using descent::bins_per_block;
using descent::Slot;

inline constexpr int team_lanes = 8;
inline constexpr int block_threads = bins_per_block * team_lanes;

// One lane's elements of a row, in pieces that the team reads side by side.
template <int Width>
struct Part {
  static constexpr int size = Width / team_lanes;
  static constexpr int piece_size = size < 4 ? size : 4;
  struct alignas(piece_size * sizeof(float)) Piece {
    float at[piece_size];
  };

  // A row never conflicts with itself. From width 32 on it fills a phase, so that the choice of rows cannot
  // matter; at 16, two teams share a phase, and their rows meet half the time.
  static_assert(banks::ways({.row_stride = Width / piece_size},
                            {.access_bytes = sizeof(Piece), .columns = team_lanes}) == 1);

  __device__ static std::size_t piece_index(std::size_t row, int piece) {
    return row * (Width / piece_size) + piece * team_lanes + threadIdx.x % team_lanes;
  }

  __device__ static Part of(const float* rows, std::size_t row) {
    Part part;
    for (int piece = 0; piece < size / piece_size; ++piece) {
      part.pieces[piece] = reinterpret_cast<const Piece*>(rows)[piece_index(row, piece)];
    }
    return part;
  }

  __device__ void store(float* rows, std::size_t row) const {
    for (int piece = 0; piece < size / piece_size; ++piece) {
      reinterpret_cast<Piece*>(rows)[piece_index(row, piece)] = pieces[piece];
    }
  }

  __device__ float& operator[](int k) { return pieces[k / piece_size].at[k % piece_size]; }

  Piece pieces[size / piece_size];
};

__device__ inline float sum_team(float value) {
#pragma unroll
  for (int bit = 1; bit < team_lanes; bit *= 2) value += __shfl_xor_sync(all_lanes, value, bit);
  return value;
}

template <int Width>
class Stepper {
 public:
  __device__ Stepper(const Matrix& matrix, float huber)
      : pair_step_(Part<Width>::of(matrix.bins.powers, 0)),
        bin_step_(Part<Width>::of(matrix.pairs.powers, 0)),
        huber_(huber) {
    for (int k = 0; k < Part<Width>::size; ++k) {
      pair_step_[k] = descent::learning_rate / pair_step_[k];
      bin_step_[k] = descent::learning_rate / bin_step_[k];
    }
  }

  // The whole warp calls this; a slot of no weight changes nothing.
  __device__ void update(Part<Width>& p, Part<Width>& c, const Slot& slot, float inverse_bin_mass) {
    Part<Width> pair_move;
    Part<Width> bin_move;
    float prediction = 0;
    float leverage = 0;
#pragma unroll
    for (int k = 0; k < Part<Width>::size; ++k) {
      pair_move[k] = pair_step_[k] * slot.inverse_pair_mass * c[k];
      bin_move[k] = bin_step_[k] * inverse_bin_mass * p[k];
      prediction += p[k] * c[k];
      leverage += pair_move[k] * c[k] + bin_move[k] * p[k];
    }
    const float residual = slot.value - sum_team(prediction);
    const float weight = slot.weight * fminf(1, __fdividef(huber_, fabsf(residual)));
    const float error = __fdividef(weight * residual, 1 + weight * sum_team(leverage));
#pragma unroll
    for (int k = 0; k < Part<Width>::size; ++k) {
      p[k] += error * pair_move[k];
      c[k] += error * bin_move[k];
    }
  }

 private:
  Part<Width> pair_step_;
  Part<Width> bin_step_;
  float huber_;
};

}  // namespace lacuna::kernels::cuda::sgd
