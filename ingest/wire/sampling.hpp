// Sampling rates that exporters have announced, by what each applies to.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "ingest/wire/flow.hpp"
#include "ingest/wire/quota.hpp"

namespace lacuna::wire {

struct Rate {
  double value = 1;
  RateSource source = RateSource::none;

  bool operator==(const Rate&) const = default;
};

// A 32-bit rate with its bytes swapped is at least 2^24, unless it is a multiple of 256.
constexpr bool is_plausible_rate(double rate) {
  return rate >= 1 && rate < (1U << 24U);
}

// The most specific scope comes first. The numbers are saved, so they must not change.
enum class Scope : std::uint8_t { sampler = 0, interface = 1, layout = 2, domain = 3, system = 4 };

struct RateKey {
  Scope scope = Scope::domain;
  std::uint64_t id = 0;

  auto operator<=>(const RateKey&) const = default;
};

enum class RateChange : std::uint8_t { none, added, altered, refused };

class RateTable {
 public:
  explicit RateTable(Quota& quota) : share_(quota) {}

  RateChange set(RateKey key, double rate);

  std::optional<double> find(RateKey key) const {
    const auto found = rates_.find(key);
    return found == rates_.end() ? std::nullopt : std::optional(found->second);
  }
  bool has(Scope scope) const { return (scopes_ >> static_cast<unsigned>(scope) & 1U) != 0; }
  // The rate of all samplers, if there are some and they agree.
  std::optional<double> common_sampler_rate() const;

  const std::map<RateKey, double>& entries() const { return rates_; }

 private:
  std::map<RateKey, double> rates_;
  std::map<double, std::size_t> samplers_by_rate_;
  unsigned scopes_ = 0;
  QuotaShare share_;
};

}  // namespace lacuna::wire
