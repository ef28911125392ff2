// Which short series move together: all pairs are correlated, and all triplets confirm the links found.
//
// A series is centred, scaled to length 127 and rounded to bytes. The dot product of two is then 127² times
// Pearson's coefficient, to about 0.01, and is an integer on which both back ends agree exactly. A link is
// confirmed if some third series is linked to both of its ends. reference/ has the definitions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/solver.hpp"

namespace lacuna::kernels {

inline constexpr std::size_t profile_length = 16;
inline constexpr float profile_scale = 127;
inline constexpr std::size_t max_profiles = 65'536;

struct alignas(profile_length) Profile {
  std::array<std::int8_t, profile_length> values{};
};

// Of a series' first values. One that is constant or not finite correlates with nothing.
Profile profile_of(std::span<const float> series);

// A symmetric matrix of bits with an empty diagonal, padded to whole tiles of 64 × 64. It is stored by
// columns of tiles, so a tile is 64 consecutive words, one for each row.
class Links {
 public:
  static constexpr std::size_t tile_side = 64;

  // More than max_profiles throws std::invalid_argument.
  explicit Links(std::size_t size);

  std::size_t size() const { return size_; }
  std::size_t tiles() const { return (size_ + tile_side - 1) / tile_side; }

  // The links of a row to the columns of one tile.
  std::uint64_t word(std::size_t row, std::size_t tile) const {
    return words[tile * tiles() * tile_side + row];
  }
  std::uint64_t& word(std::size_t row, std::size_t tile) { return words[tile * tiles() * tile_side + row]; }

  bool has(std::size_t row, std::size_t column) const {
    return (word(row, column / tile_side) >> column % tile_side & 1U) != 0;
  }
  void add(std::size_t one, std::size_t other) {
    word(one, other / tile_side) |= std::uint64_t{1} << other % tile_side;
    word(other, one / tile_side) |= std::uint64_t{1} << one % tile_side;
  }

  bool operator==(const Links&) const = default;

  std::vector<std::uint64_t> words;

 private:
  std::size_t size_;
};

// The dot product of two profiles with this coefficient, which must lie in (0, 1].
int least_product(float least_correlation);

class Correlator {
 public:
  virtual ~Correlator() = default;

  // Links the profiles whose coefficient is at least this.
  virtual Links correlate(std::span<const Profile> profiles, float least_correlation) = 0;

  // Keeps the links that are the side of a triangle.
  virtual Links confirm(const Links& links) = 0;

  // Of the last call, without the copies to and from a GPU.
  virtual double working_seconds() const = 0;
};

// Throws DeviceError if the back end cannot be used.
std::unique_ptr<Correlator> make_correlator(Backend backend);

// Below this many profiles the CPU is done before a GPU would be.
inline constexpr std::size_t least_gpu_profiles = 384;

}  // namespace lacuna::kernels
