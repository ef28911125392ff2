// Four series at a time. Per-pair state is kept in blocks of Lanes, so that the model's arithmetic reads
// like scalar code and compiles to SSE or NEON. `mask ? a : b` chooses lane by lane.
//
// These are the compiler's own vectors and not Highway's, which the kernels use. Highway chooses its width
// and fuses multiplications by the CPU that it runs on, so scores near a threshold would differ between the
// analysers of a cluster; and its vectors cannot be mixed with plain numbers in a formula.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <type_traits>

// Marks the definition of a function in which much time goes on Lanes. All that it calls is inlined, and on
// x86 it is compiled again for AVX2, which takes fewer instructions and gives the same bits. The sanitizers
// start too late for a choice that is made as the program loads.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__) && \
    !defined(__SANITIZE_ADDRESS__)
#define LACUNA_LANES_KERNEL [[gnu::flatten, gnu::target_clones("avx2", "default")]]
#else
#define LACUNA_LANES_KERNEL [[gnu::flatten]]
#endif

namespace lacuna {

inline constexpr std::size_t lane_count = 4;
using Lanes = float __attribute__((vector_size(lane_count * sizeof(float))));
using LaneMask = std::int32_t __attribute__((vector_size(lane_count * sizeof(float))));

constexpr std::size_t blocks_for(std::size_t series) {
  return (series + lane_count - 1) / lane_count;
}

// One series of a struct of nothing but Lanes.
template <typename Block>
using LaneOf = std::array<float, sizeof(Block) / sizeof(Lanes)>;

// Where a series' first field is. Its others follow, each lane_count floats after the last.
template <typename Block>
const float* lane_start(const Block& block, std::size_t lane) {
  return reinterpret_cast<const float*>(&block) + lane;
}

template <typename Block>
LaneOf<Block> lane_of(const Block& block, std::size_t lane) {
  LaneOf<Block> own{};
  for (std::size_t field = 0; field < own.size(); ++field)
    own[field] = lane_start(block, lane)[field * lane_count];
  return own;
}

// Fills a block with the series that begin at these places, which may be in that block.
template <typename Block>
void gather_lanes(Block& block, const std::array<const float*, lane_count>& starts) {
  for (std::size_t at = 0; at < sizeof(Block) / sizeof(float); at += lane_count)
    reinterpret_cast<Lanes*>(&block)[at / lane_count] =
        Lanes{starts[0][at], starts[1][at], starts[2][at], starts[3][at]};
}

template <typename Block>
void set_lane(Block& block, std::size_t lane, const LaneOf<Block>& own) {
  auto* floats = reinterpret_cast<float*>(&block);
  for (std::size_t field = 0; field < own.size(); ++field) floats[field * lane_count + lane] = own[field];
}

// Zero is the state of a series that was never seen.
template <typename Block>
void clear_lane(Block& block, std::size_t lane) {
  set_lane(block, lane, {});
}

// Lane by lane, one of two such structs.
template <typename Block>
Block choose_lanes(LaneMask mask, const Block& where_set, const Block& elsewhere) {
  using Fields = std::array<Lanes, sizeof(Block) / sizeof(Lanes)>;
  const auto chosen = std::bit_cast<Fields>(where_set);
  auto fields = std::bit_cast<Fields>(elsewhere);
  for (std::size_t field = 0; field < fields.size(); ++field)
    fields[field] = mask ? chosen[field] : fields[field];
  return std::bit_cast<Block>(fields);
}

namespace lanes {

// Added to a divisor that may be zero.
inline constexpr float tiny = 1e-30F;
// Added to a weight, and to a value, that decay toward zero. Arithmetic on subnormal numbers is slow.
inline constexpr float least_weight = 1e-9F;
inline constexpr float least_value = 1e-12F;

// Of consecutive Lanes, or arrays of them.
template <typename Range>
auto* floats_of(Range& range) {
  constexpr bool is_const = std::is_const_v<std::remove_pointer_t<decltype(range.data())>>;
  return reinterpret_cast<std::conditional_t<is_const, const float, float>*>(range.data());
}

inline Lanes all(float value) {
  return Lanes{} + value;
}
inline Lanes one_if(LaneMask mask) {
  return mask ? all(1) : Lanes{};
}
inline Lanes min(Lanes a, Lanes b) {
  return a < b ? a : b;
}
inline Lanes max(Lanes a, Lanes b) {
  return a > b ? a : b;
}
inline Lanes min(Lanes a, float b) {
  return min(a, all(b));
}
inline Lanes max(Lanes a, float b) {
  return max(a, all(b));
}
inline Lanes abs(Lanes a) {
  return max(a, -a);
}
inline Lanes square(Lanes a) {
  return a * a;
}
// Holds a value within ±limit.
inline Lanes clip(Lanes value, Lanes limit) {
  return max(min(value, limit), -limit);
}
inline Lanes clip(Lanes value, float limit) {
  return clip(value, all(limit));
}
// `a`, but no further from zero than `b` is on the same side.
inline Lanes no_further_than(Lanes a, Lanes b) {
  return a > 0 ? min(a, max(b, 0)) : max(a, min(b, 0));
}
inline float sum(Lanes a) {
  return (a[0] + a[1]) + (a[2] + a[3]);
}
inline bool any(LaneMask mask) {
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(mask);
  return (halves[0] | halves[1]) != 0;
}
inline std::array<Lanes, lane_count> transposed(Lanes a, Lanes b, Lanes c, Lanes d) {
  const auto fronts = [](Lanes one, Lanes other) { return __builtin_shufflevector(one, other, 0, 4, 1, 5); };
  const auto backs = [](Lanes one, Lanes other) { return __builtin_shufflevector(one, other, 2, 6, 3, 7); };
  return {fronts(fronts(a, c), fronts(b, d)), backs(fronts(a, c), fronts(b, d)),
          fronts(backs(a, c), backs(b, d)), backs(backs(a, c), backs(b, d))};
}
inline Lanes sqrt(Lanes a) {
  return Lanes{std::sqrt(a[0]), std::sqrt(a[1]), std::sqrt(a[2]), std::sqrt(a[3])};
}

inline constexpr float ln2 = std::numbers::ln2_v<float>;
inline constexpr int mantissa_bits = 23;

// For positive, normal x. With x = m · 2ᵉ and m in [√½, √2), ln m = 2 atanh((m − 1) / (m + 1)).
inline Lanes log(Lanes x) {
  const auto bits = std::bit_cast<LaneMask>(x);
  const LaneMask exponent = (bits - std::bit_cast<std::int32_t>(0.70710678F)) >> mantissa_bits;
  const auto m = std::bit_cast<Lanes>(bits - exponent * (1 << mantissa_bits));
  const Lanes s = (m - 1) / (m + 1);
  const Lanes q = s * s;
  return __builtin_convertvector(exponent, Lanes) * ln2 +
         s * (2 + q * (2 / 3.F + q * (2 / 5.F + q * (2 / 7.F))));
}

// Saturates beyond ±80, so that it neither overflows nor returns a subnormal.
inline Lanes exp(Lanes x) {
  x = clip(x, 80);
  const LaneMask biased = __builtin_convertvector(x / ln2 + 127.5F, LaneMask);
  const Lanes r = x - __builtin_convertvector(biased - 127, Lanes) * ln2;
  return std::bit_cast<Lanes>(biased << mantissa_bits) *
         (1 + r * (1 + r * (1 / 2.F + r * (1 / 6.F + r * (1 / 24.F + r * (1 / 120.F + r / 720))))));
}

}  // namespace lanes

// A weighted mean that forgets. It is exact from its first sample on.
struct Average {
  Lanes mean{};
  Lanes weight{};

  // `keep` is the share of the past's weight that survives this step.
  void add(Lanes sample, Lanes sample_weight, Lanes keep) {
    weight = weight * keep + sample_weight + lanes::least_weight;
    mean += (sample - mean + lanes::least_value) * (sample_weight / weight);
  }
  void add(Lanes sample, Lanes sample_weight, float keep) { add(sample, sample_weight, lanes::all(keep)); }

  // The mean, had it also seen `prior` with this weight.
  Lanes toward(Lanes prior, float prior_weight) const {
    return prior + (mean - prior) * (weight / (weight + prior_weight));
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(mean, weight);
  }
};

// The share that an Average keeps in each bin, to remember about this many.
inline float keep_for(float bins) {
  return std::exp(-1 / bins);
}

}  // namespace lacuna
