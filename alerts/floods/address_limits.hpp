// What is too much for one address or small subnet inside a protected prefix.
//
// A learnt limit is well above what the address usually carries and has lately reached, and above the bursts
// that other addresses of its node are known for. What passes its limit teaches nothing, so an attack that is
// repeated does not become normal.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/bin.hpp"
#include "core/time_scales.hpp"

namespace lacuna::alerts {

// Beyond this many, the quietest are forgotten.
inline constexpr std::size_t most_known_addresses = 20'000;

struct JudgedLoad {
  const AddressLoad* load = nullptr;
  FlowRates usual{};
  FlowRates limits{};

  // How many times its limit a rate is, less what sampling may have added. 0 is bytes, and 1 packets.
  double overload(std::size_t unit) const { return load->rates[unit] / (1 + 2 * load->error) / limits[unit]; }
  bool is_flooded() const { return overload(0) > 1 || overload(1) > 1; }
};

class AddressLimits {
 public:
  explicit AddressLimits(const TimeScales& scales) : scales_(scales) {}

  // In the order of the loads.
  std::vector<JudgedLoad> judge(std::span<const AddressLoad> loads, std::uint64_t protection) const;

  void learn(const ClosedBin& bin);

  // Takes these rates as normal for an address from now on.
  void accept(const std::string& address, FlowRates rates);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(protection_, watched_bins_, bins_since_change_, addresses_, bursts_);
  }

 private:
  struct KnownAddress {
    FlowRates usual{};  // in the bins that listed it
    FlowRates peak{};
    double weight = 0;
    bool is_exempt = false;  // from a given limit, which it has always been above

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(usual, peak, weight, is_exempt);
    }
  };

  bool is_warm() const;
  bool is_settling(std::uint64_t protection) const;
  void forget_some();

  TimeScales scales_;
  std::uint64_t protection_ = 0;
  std::int64_t watched_bins_ = 0;
  std::int64_t bins_since_change_ = 0;  // of the protected prefixes
  std::map<std::string, KnownAddress> addresses_;
  std::map<std::string, FlowRates> bursts_;  // by node: what its addresses reach when they leave their usual
};

}  // namespace lacuna::alerts
