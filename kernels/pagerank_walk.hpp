// One random walk, as both the CPU and the GPU take it.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/banks.hpp"

namespace lacuna::kernels {

// A walk is cut here, which leaves out at most damping³² of the visits.
inline constexpr int max_walk_steps = 32;
inline constexpr float max_damping = 0.85F;

// A slot of Walker's alias method: one load chooses among any number of weighted edges.
struct alignas(16) Choice {
  std::uint32_t threshold = 0;  // of 2³²
  std::uint32_t below = 0;
  std::uint32_t above = 0;
};

// A scrambled Sobol sequence, one point for each walk and one dimension for each step. A coordinate is linear
// in the bits of the walk's number, so it is the XOR of one table entry for each base-32 digit.
struct Sequence {
  static constexpr int digit_bits = 5;
  static constexpr int digits = 5;
  static constexpr int digit_values = 1 << digit_bits;

  // A row for each step and digit. A warp's walks differ in their last digit alone, so its lanes read along
  // one row, or all read one entry.
  static constexpr banks::Pattern along_row{.columns = banks::warp_lanes};
  static constexpr int row_stride = banks::padded(digit_values, along_row).row_stride;
  static_assert(banks::ways({.row_stride = row_stride}, along_row) == 1);

  LACUNA_HOST_DEVICE static constexpr int at(int step, int digit, std::uint32_t value) {
    return banks::Layout{.row_stride = row_stride}.at(step * digits + digit, static_cast<int>(value));
  }

  std::array<std::uint32_t, std::size_t{max_walk_steps} * digits * row_stride> terms;
  // How many walks take each step. They are the first ones, so a warp's walks are equally long, and the
  // points of every step are a prefix of the sequence, which is as even as the whole.
  std::array<std::uint32_t, max_walk_steps> walks;
};

inline constexpr std::uint32_t max_walks = 1U << (Sequence::digits * Sequence::digit_bits);

// SplitMix64's output for this position in its stream.
LACUNA_HOST_DEVICE constexpr std::uint64_t random_bits(std::uint64_t position) {
  std::uint64_t bits = (position + 1) * 0x9e3779b97f4a7c15ULL;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31U);
}

struct LowDiscrepancyDraws {
  const Sequence* sequence;

  LACUNA_HOST_DEVICE bool takes(std::uint32_t walk, int step) const { return walk < sequence->walks[step]; }
  LACUNA_HOST_DEVICE std::uint32_t draw(std::uint32_t walk, int step) const {
    std::uint32_t coordinate = 0;
    for (int digit = 0; digit < Sequence::digits; ++digit, walk /= Sequence::digit_values) {
      coordinate ^= sequence->terms[Sequence::at(step, digit, walk % Sequence::digit_values)];
    }
    return coordinate;
  }
};

// A WalkTable and its seeds, in the memory of whoever walks.
struct Paths {
  const std::uint32_t* starts;
  const Choice* choices;
  const Choice* seeds;
  std::uint32_t stored_vertices;
  std::uint32_t seed_count;
};

LACUNA_HOST_DEVICE inline std::uint32_t choose(const Choice* choices, std::uint32_t count,
                                               std::uint32_t draw) {
  const std::uint64_t scaled = std::uint64_t{draw} * count;
  const Choice choice = choices[scaled >> 32U];
  return static_cast<std::uint32_t>(scaled) < choice.threshold ? choice.below : choice.above;
}

template <typename Source, typename Visit>
LACUNA_HOST_DEVICE void take_walk(const Paths& paths, const Source& draws, std::uint32_t walk, Visit visit) {
  std::uint32_t vertex = choose(paths.seeds, paths.seed_count, draws.draw(walk, 0));
  for (int step = 1;; ++step) {
    visit(vertex);
    if (step == max_walk_steps || vertex >= paths.stored_vertices || !draws.takes(walk, step)) return;
    const std::uint32_t first = paths.starts[vertex];
    const std::uint32_t count = paths.starts[vertex + 1] - first;
    if (count == 0) return;
    vertex = choose(paths.choices + first, count, draws.draw(walk, step));
  }
}

}  // namespace lacuna::kernels
