#include "ingest/wire/sampling.hpp"

namespace lacuna::wire {

RateChange RateTable::set(RateKey key, double rate) {
  const std::optional<double> known = find(key);
  if (known == rate) return RateChange::none;
  if (!known && !share_.take(1)) return RateChange::refused;
  rates_[key] = rate;
  scopes_ |= 1U << static_cast<unsigned>(key.scope);
  if (key.scope == Scope::sampler) {
    if (known && --samplers_by_rate_[*known] == 0) samplers_by_rate_.erase(*known);
    ++samplers_by_rate_[rate];
  }
  return known ? RateChange::altered : RateChange::added;
}

std::optional<double> RateTable::common_sampler_rate() const {
  if (samplers_by_rate_.size() != 1) return std::nullopt;
  return samplers_by_rate_.begin()->first;
}

}  // namespace lacuna::wire
