#pragma once

#include <cstdint>
#include <random>

namespace lacuna::ingest {

struct UniformRange {
  double low = 0;
  double high = 0;
};

// One stream of random numbers for each purpose, so that drawing more for one changes none of the others.
class Random {
 public:
  enum class Purpose : std::uint32_t { network, noise, gaps, sampling, incidents };

  Random(std::uint64_t seed, Purpose purpose) : engine_(seeded(seed, purpose)) {}

  double normal() { return normal_(engine_); }
  double uniform(UniformRange range) {
    return std::uniform_real_distribution(range.low, range.high)(engine_);
  }
  bool chance(double probability) { return uniform({0, 1}) < probability; }
  std::mt19937_64& engine() { return engine_; }

 private:
  static std::mt19937_64 seeded(std::uint64_t seed, Purpose purpose) {
    std::seed_seq sequence{static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32U),
                           static_cast<std::uint32_t>(purpose)};
    return std::mt19937_64(sequence);
  }

  std::mt19937_64 engine_;
  std::normal_distribution<double> normal_;
};

}  // namespace lacuna::ingest
