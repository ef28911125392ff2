#include "alerts/floods/address_limits.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "alerts/policies.hpp"

namespace lacuna::alerts {

namespace {

constexpr struct AddressTuning {
  // A limit is at least this many times an address's usual rate, its peak, and its node's bursts.
  double usual_ratio = 5;
  double peak_ratio = 2;
  double burst_ratio = 3;
  // It is also at least this share of the rest of its node's protected traffic, and 10 Mbit/s or 2500 packets
  // a second.
  double least_share = 0.02;
  FlowRates least_rates{1.25e6, 2500};
  double full_packet_bytes = 1500;

  // What is there in the first bins is taken to have always been. Learnt limits apply after the warm-up.
  std::int64_t settling_bins = 2;
  float warm_up_hours = 0.5F;
  // Peaks rise with this delay, so that a flood that builds up cannot carry its limit along, and fade over
  // this many times the model's memory.
  float rise_hours = 0.25F;
  float peak_memory = 3;
} address_tuning;

constexpr double no_limit = std::numeric_limits<double>::infinity();

double own_limit(FlowRates usual, FlowRates peak, std::size_t unit) {
  return std::max(address_tuning.usual_ratio * usual[unit], address_tuning.peak_ratio * peak[unit]);
}

void approach(double& peak, double rate, double share) {
  peak += share * std::max(rate - peak, 0.0);
}

bool has_rescaled_cell(const ClosedBin& bin) {
  return std::ranges::any_of(
      bin.matrices, [](const Matrix& matrix) { return std::ranges::any_of(matrix.cells, &Cell::rescaled); });
}

}  // namespace

bool AddressLimits::is_warm() const {
  return watched_bins_ >=
         std::max(scales_.hours(address_tuning.warm_up_hours), 2 * address_tuning.settling_bins);
}

bool AddressLimits::is_settling(std::uint64_t protection) const {
  return protection != protection_ || bins_since_change_ < address_tuning.settling_bins;
}

std::vector<JudgedLoad> AddressLimits::judge(std::span<const AddressLoad> loads,
                                             std::uint64_t protection) const {
  std::map<std::string_view, FlowRates> node_rates;
  for (const AddressLoad& load : loads) {
    for (std::size_t unit = 0; unit < load.rates.size() && load.subnet.empty(); ++unit)
      node_rates[load.node][unit] += load.rates[unit];
  }
  std::vector<JudgedLoad> judged;
  judged.reserve(loads.size());
  for (const AddressLoad& load : loads) {
    const auto found = addresses_.find(load.address);
    const KnownAddress known = found != addresses_.end() ? found->second : KnownAddress();
    JudgedLoad& own = judged.emplace_back(JudgedLoad{&load, known.usual, {no_limit, no_limit}});
    if (is_settling(protection) && known.weight < address_tuning.settling_bins) continue;
    const auto burst = bursts_.find(load.node);
    // A limit in one unit says something of the other too.
    const FlowRates implied{
        load.limits[0] > 0 ? load.limits[0] : load.limits[1] * address_tuning.full_packet_bytes,
        load.limits[1] > 0 ? load.limits[1] : load.limits[0] / modest_packet_bytes};
    for (std::size_t unit = 0; unit < load.rates.size(); ++unit) {
      if (load.limits[unit] > 0 && !load.subnet.empty() && !known.is_exempt) {
        own.limits[unit] = load.limits[unit];
      } else if (is_warm()) {
        own.limits[unit] = std::max(
            {own_limit(known.usual, known.peak, unit), implied[unit], address_tuning.least_rates[unit],
             burst != bursts_.end() ? address_tuning.burst_ratio * burst->second[unit] : 0,
             address_tuning.least_share * (node_rates[load.node][unit] - load.rates[unit])});
      }
    }
  }
  return judged;
}

void AddressLimits::learn(const ClosedBin& bin) {
  if (bin.protection == 0) return;
  // Under another sampling rate, nothing that was learnt holds.
  if (has_rescaled_cell(bin)) {
    *this = AddressLimits(scales_);
    return;
  }
  const bool settles = is_settling(bin.protection);
  const double rise_bins = scales_.hours(address_tuning.rise_hours);
  const double rise = settles || !is_warm() ? 1 : 1 / rise_bins;
  std::map<std::string, FlowRates> bursts;
  for (const JudgedLoad& judged : judge(bin.addresses, bin.protection)) {
    if (judged.is_flooded()) continue;
    const AddressLoad& load = *judged.load;
    KnownAddress& known =
        addresses_.try_emplace(load.address, KnownAddress{.weight = rise < 1 ? rise_bins : 0}).first->second;
    known.weight = known.weight * keep_for(scales_.memory) + 1;
    for (std::size_t unit = 0; unit < load.rates.size(); ++unit) {
      const double rate = load.rates[unit];
      if (!settles && !load.subnet.empty() && rate > own_limit(known.usual, known.peak, unit))
        approach(bursts[load.node][unit], rate, 1);
      known.is_exempt |= settles && load.limits[unit] > 0 && rate > load.limits[unit];
      known.usual[unit] += (rate - known.usual[unit]) / known.weight;
      approach(known.peak[unit], rate, rise);
    }
  }
  for (const auto& [node, rates] : bursts) {
    for (std::size_t unit = 0; unit < rates.size(); ++unit) approach(bursts_[node][unit], rates[unit], rise);
  }
  bins_since_change_ =
      std::exchange(protection_, bin.protection) == bin.protection ? bins_since_change_ + 1 : 1;
  if (++watched_bins_ % scales_.hours(1) == 0 || addresses_.size() > most_known_addresses) forget_some();
}

// Peaks fade once an hour, and a full table gives up its quietest quarter.
void AddressLimits::forget_some() {
  const double keep = watched_bins_ % scales_.hours(1) == 0
                          ? keep_for(address_tuning.peak_memory * scales_.memory / scales_.hour)
                          : 1;
  for (auto& [node, rates] : bursts_) rates = {keep * rates[0], keep * rates[1]};
  std::erase_if(bursts_, [](const auto& node) { return node.second[1] < 1; });
  std::vector<float> weights;
  for (auto& [address, known] : addresses_) {
    known.peak = {keep * known.peak[0], keep * known.peak[1]};
    weights.push_back(talker_weight(known.peak[0], known.peak[1]));
  }
  if (weights.size() <= most_known_addresses) return;
  const auto quartile = weights.begin() + std::ssize(weights) / 4;
  std::ranges::nth_element(weights, quartile);
  std::erase_if(addresses_, [&](const auto& entry) {
    return talker_weight(entry.second.peak[0], entry.second.peak[1]) <= *quartile;
  });
}

void AddressLimits::accept(const std::string& address, FlowRates rates) {
  KnownAddress& known = addresses_[address];
  known.is_exempt = true;
  known.weight = std::max<double>(known.weight, address_tuning.settling_bins);
  for (std::size_t unit = 0; unit < rates.size(); ++unit)
    known.peak[unit] = std::max(known.peak[unit], known.usual[unit] + rates[unit]);
}

}  // namespace lacuna::alerts
