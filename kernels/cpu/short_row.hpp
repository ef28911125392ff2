// A factor row of fixed width that the compiler keeps in vector registers. It uses only the four lanes that
// every processor has, so the descent methods give the same bits on every host of one architecture.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

namespace lacuna::kernels::cpu {

template <std::size_t Width>
class ShortRow {
 public:
  static ShortRow at(const float* rows, std::size_t row) {
    const float* first = rows + row * Width;
    return generate([&](std::size_t q) {
      Quad quad;
      std::memcpy(&quad, first + 4 * q, sizeof quad);
      return quad;
    });
  }

  void store(float* rows, std::size_t row) const {
    for (std::size_t q = 0; q < quads; ++q) std::memcpy(rows + row * Width + 4 * q, &quads_[q], sizeof(Quad));
  }

  float operator[](std::size_t index) const { return quads_[index / 4][index % 4]; }

  ShortRow operator+(const ShortRow& other) const {
    return generate([&](std::size_t q) { return quads_[q] + other.quads_[q]; });
  }
  ShortRow operator+(float term) const {
    return generate([&](std::size_t q) { return quads_[q] + term; });
  }
  ShortRow operator*(const ShortRow& other) const {
    return generate([&](std::size_t q) { return quads_[q] * other.quads_[q]; });
  }
  ShortRow operator*(float factor) const {
    return generate([&](std::size_t q) { return quads_[q] * factor; });
  }

  ShortRow magnitudes() const {
    return generate(
        [&](std::size_t q) { return std::bit_cast<Quad>(std::bit_cast<Bits>(quads_[q]) & INT32_MAX); });
  }

  float sum() const {
    Quad total = quads_[0];
    for (std::size_t q = 1; q < quads; ++q) total += quads_[q];
    return (total[0] + total[2]) + (total[1] + total[3]);
  }

 private:
  using Quad [[gnu::vector_size(16)]] = float;
  using Bits [[gnu::vector_size(16)]] = std::int32_t;
  static constexpr std::size_t quads = Width / 4;

  template <typename QuadAt>
  static ShortRow generate(QuadAt quad_at) {
    ShortRow row;
    for (std::size_t q = 0; q < quads; ++q) row.quads_[q] = quad_at(q);
    return row;
  }

  Quad quads_[quads]{};
};

// The narrowest Engine<Width> that holds the rank. No threads means one for each core.
template <typename Base, template <std::size_t> typename Engine>
std::unique_ptr<Base> make_for_rank(std::size_t rank, std::size_t threads) {
  if (rank <= 8) return std::make_unique<Engine<8>>(rank, threads);
  if (rank <= 16) return std::make_unique<Engine<16>>(rank, threads);
  if (rank <= 32) return std::make_unique<Engine<32>>(rank, threads);
  return std::make_unique<Engine<64>>(rank, threads);
}

}  // namespace lacuna::kernels::cpu
