// Builds the Sobol sequence of pagerank_walk.hpp.
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "kernels/pagerank.hpp"

namespace lacuna::kernels {
namespace {

constexpr int number_bits = Sequence::digits * Sequence::digit_bits;
constexpr std::uint32_t one_half = 1U << 31U;

// What each bit of a walk's number adds to a coordinate, in units of 2⁻³².
using Directions = std::array<std::uint32_t, number_bits>;

int degree_of(std::uint32_t polynomial) {
  return static_cast<int>(std::bit_width(polynomial)) - 1;
}

// Over GF(2), for a polynomial with a constant term: whether the powers of x reach every residue but zero.
bool is_primitive(std::uint32_t polynomial) {
  const std::uint32_t residues = std::bit_floor(polynomial);
  std::uint32_t order = 0;
  std::uint32_t power = 1;
  do {
    power *= 2;
    if (power >= residues) power ^= polynomial;
    ++order;
  } while (power != 1);
  return order == residues - 1;
}

class Builder {
 public:
  Sequence build() {
    Sequence sequence{};
    for (int step = 0; step < max_walk_steps; ++step) {
      const Directions directions = scrambled(step == 0 ? halvings() : next_directions());
      for (int digit = 0; digit < Sequence::digits; ++digit) {
        std::uint32_t* row = &sequence.terms[Sequence::at(step, digit, 0)];
        row[0] = random();
        for (std::uint32_t value = 1; value < Sequence::digit_values; ++value) {
          row[value] =
              row[value & (value - 1)] ^ directions[digit * Sequence::digit_bits + std::countr_zero(value)];
        }
      }
    }
    return sequence;
  }

 private:
  std::uint32_t random() { return static_cast<std::uint32_t>(random_bits(position_++)); }

  static Directions halvings() {
    Directions directions{};
    for (int bit = 0; bit < number_bits; ++bit) directions[bit] = one_half >> bit;
    return directions;
  }

  // Sobol's recurrence on the next primitive polynomial, from random odd starting values.
  Directions next_directions() {
    do polynomial_ += 2;
    while (!is_primitive(polynomial_));
    const int degree = degree_of(polynomial_);
    Directions directions{};
    for (int bit = 0; bit < degree; ++bit) directions[bit] = (random() | 1U) << (31 - bit);
    for (int bit = degree; bit < number_bits; ++bit) {
      directions[bit] = directions[bit - degree] >> degree;
      for (int back = 1; back <= degree; ++back) {
        if ((polynomial_ >> (degree - back) & 1U) != 0) directions[bit] ^= directions[bit - back];
      }
    }
    return directions;
  }

  // Each bit flips random lower ones. The points stay as even, and their low bits vary however few they are,
  // which the alias method needs at a vertex with many edges.
  Directions scrambled(const Directions& plain) {
    Directions directions{};
    for (int place = 0; place < number_bits; ++place) {
      const std::uint32_t flips = (random() | one_half) >> place;
      for (int bit = 0; bit < number_bits; ++bit) {
        if ((plain[bit] & one_half >> place) != 0) directions[bit] ^= flips;
      }
    }
    return directions;
  }

  std::uint64_t position_ = 0;
  std::uint32_t polynomial_ = 1;
};

}  // namespace

Sequence make_sequence(const WalkOptions& options) {
  static const Sequence points = Builder().build();
  Sequence sequence = points;
  double walks = options.walks;
  for (std::uint32_t& count : sequence.walks) {
    count = static_cast<std::uint32_t>(std::lround(walks));
    walks *= options.damping;
  }
  return sequence;
}

}  // namespace lacuna::kernels
