// The traffic to single addresses and small subnets inside protected prefixes. It comes from one sample of
// each bin's flows to them, so memory is the same however many addresses are hit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "ingest/flows/flow_sample.hpp"
#include "ingest/mapping/prefix_table.hpp"

namespace lacuna::flows {

struct ProtectedPrefixes {
  std::vector<wire::Prefix> prefixes;
  FlowRates limits{};  // 0 where it is to be learnt
};

// It never changes, so threads may share it.
class Protection {
 public:
  static constexpr std::size_t most_lists = 10'000;

  explicit Protection(const std::vector<ProtectedPrefixes>& lists);

  // Those of the longest prefix that holds the address. Null if it is not protected.
  const FlowRates* limits_of(const wire::Address& address) const;

  std::uint64_t fingerprint() const { return fingerprint_; }

 private:
  mapping::PrefixTable table_;  // of each prefix's list, in place of a node
  std::vector<FlowRates> limits_;
  std::uint64_t fingerprint_;
};

class AddressSample {
 public:
  static constexpr std::size_t most_flows = 32'768;
  // This many of the busiest addresses are listed by bytes, as many by packets, and a quarter as many
  // subnets.
  static constexpr std::size_t listed_addresses = 256;

  // With no protection, it takes nothing.
  AddressSample() = default;
  explicit AddressSample(std::shared_ptr<const Protection> protection);

  // Whether it takes flows to this address. Another thread may meanwhile offer one.
  bool covers(const wire::Address& destination) const;
  // For a flow that it covers. Returns whether the sample takes more room for it.
  bool offer(const OfferedFlow& offered);
  // The priority that a flow must exceed.
  float floor() const { return floor_; }

  // For when the flows so far have the wrong nodes or the wrong scale. The bin then tells nothing of
  // addresses.
  void give_up() { *this = AddressSample(); }

  void summarise(Duration width, const FlowNames& names, PartialBin& bin) &&;

 private:
  std::shared_ptr<const Protection> protection_;
  float floor_ = std::numeric_limits<float>::infinity();
  std::vector<SampledFlow> flows_;
};

}  // namespace lacuna::flows
