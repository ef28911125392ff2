#include "kernels/cpu/correlation.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>

namespace lacuna::kernels::cpu {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::size_t side = Links::tile_side;

// A tile's profiles by time, so that the loop over them vectorises. Profiles are 127 long, so no sum of their
// products leaves 16 bits.
using Tile = std::array<std::array<std::int16_t, side>, profile_length>;

Tile tile_of(std::span<const Profile> profiles) {
  Tile tile{};
  for (std::size_t column = 0; column < std::min(side, profiles.size()); ++column) {
    for (std::size_t time = 0; time < profile_length; ++time) {
      tile[time][column] = std::int16_t{profiles[column].values[time]};
    }
  }
  return tile;
}

std::uint64_t links_to(const Tile& tile, const Profile& profile, std::int16_t least) {
  std::array<std::uint8_t, side> linked{};
  for (std::size_t column = 0; column < side; ++column) {
    std::int16_t product = 0;
    for (std::size_t time = 0; time < profile_length; ++time) {
      product = static_cast<std::int16_t>(product + profile.values[time] * tile[time][column]);
    }
    linked[column] = product >= least ? 1 : 0;
  }
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  for (std::size_t first = 0; first < side; first += 8) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, &linked[first], sizeof bytes);
    // The product gathers each byte's low bit in the top byte.
    word |= (bytes * 0x0102040810204080ULL) >> 56U << first;
  }
  return word;
}

// Swaps the off-diagonal quarters of ever smaller squares.
void transpose(std::span<std::uint64_t, side> rows) {
  std::uint64_t mask = UINT32_MAX;
  for (std::size_t half = side / 2; half > 0; half /= 2, mask ^= mask << half) {
    for (std::size_t row = 0; row < side; row = (row + half + 1) & ~half) {
      const std::uint64_t differing = (rows[row] >> half ^ rows[row + half]) & mask;
      rows[row] ^= differing << half;
      rows[row + half] ^= differing;
    }
  }
}

// Fills the tiles above the diagonal from those below it.
void mirror(Links& links) {
  for (std::size_t row = 0; row < links.tiles(); ++row) {
    for (std::size_t column = 0; column < row; ++column) {
      const std::span<std::uint64_t, side> image(&links.word(column * side, row), side);
      std::copy_n(&links.word(row * side, column), side, image.begin());
      transpose(image);
    }
  }
}

// Those of a row's links into one tile that also lead there by way of a neighbour. In a crowd, the first few
// neighbours settle them all.
std::uint64_t confirmed(const Links& links, std::span<const std::uint32_t> neighbours, std::size_t tile,
                        std::uint64_t direct) {
  std::uint64_t doubtful = direct;
  for (auto via = neighbours.begin(); via != neighbours.end() && doubtful != 0; ++via) {
    doubtful &= ~links.word(*via, tile);
  }
  return direct & ~doubtful;
}

class CpuCorrelator final : public Correlator {
 public:
  Links correlate(std::span<const Profile> profiles, float least_correlation) override {
    const auto least = static_cast<std::int16_t>(least_product(least_correlation));
    Links links(profiles.size());
    const auto start = Clock::now();
    for (std::size_t column = 0; column < links.tiles(); ++column) {
      const Tile tile = tile_of(profiles.subspan(column * side));
      for (std::size_t row = column * side; row < profiles.size(); ++row) {
        const std::uint64_t itself = row / side == column ? std::uint64_t{1} << row % side : 0;
        links.word(row, column) = links_to(tile, profiles[row], least) & ~itself;
      }
    }
    mirror(links);
    elapsed_ = Clock::now() - start;
    return links;
  }

  Links confirm(const Links& links) override {
    Links kept(links.size());
    const auto start = Clock::now();
    std::vector<std::uint32_t> neighbours;
    for (std::size_t row = 0; row < links.size(); ++row) {
      neighbours.clear();
      for (std::size_t tile = 0; tile < links.tiles(); ++tile) {
        for (std::uint64_t rest = links.word(row, tile); rest != 0; rest &= rest - 1) {
          neighbours.push_back(static_cast<std::uint32_t>(tile * side + std::countr_zero(rest)));
        }
      }
      for (std::size_t tile = 0; tile <= row / side; ++tile) {
        kept.word(row, tile) = confirmed(links, neighbours, tile, links.word(row, tile));
      }
    }
    mirror(kept);
    elapsed_ = Clock::now() - start;
    return kept;
  }

  double working_seconds() const override { return elapsed_.count(); }

 private:
  std::chrono::duration<double> elapsed_{};
};

}  // namespace

std::unique_ptr<Correlator> make_correlator() {
  return std::make_unique<CpuCorrelator>();
}

}  // namespace lacuna::kernels::cpu
