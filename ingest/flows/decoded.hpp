// Datagrams between being decoded and being counted. Mapping them needs nothing that threads share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ingest/mapping/mapping.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::flows {

// It is meant to be used again and again, by one thread.
struct Decoded final : wire::FlowSink {
  struct HeldBatch {
    wire::Batch batch;  // whose spans are empty
    Timestamp datagram_arrival;
  };

  void take(const wire::Batch& batch) override {
    wire::Batch& held = batches.emplace_back(HeldBatch{batch, arrivals.back()}).batch;
    held.flows = {};
    held.interfaces = {};
    runs.push_back({batch.feed.exporter, batch.flows.size()});
    flows.insert(flows.end(), batch.flows.begin(), batch.flows.end());
    interfaces.insert(interfaces.end(), batch.interfaces.begin(), batch.interfaces.end());
  }

  void map() {
    if (!mapping) return;
    pairs.resize(flows.size());
    mapping->map(runs, flows, pairs);
  }

  void clear() {
    arrivals.clear();
    batches.clear();
    runs.clear();
    flows.clear();
    pairs.clear();
    interfaces.clear();
    notices.clear();
  }

  std::vector<Timestamp> arrivals;  // of each datagram
  std::uint64_t drops = 0;          // by the kernel, since the batch before
  Timestamp dropped_by;
  std::vector<HeldBatch> batches;
  std::vector<mapping::Run> runs;  // one for each batch
  std::vector<wire::Flow> flows;
  std::vector<Pair> pairs;  // empty until map()
  std::vector<wire::InterfaceName> interfaces;
  std::vector<std::string> notices;
  std::shared_ptr<const mapping::Mapping> mapping;  // that was in use when it was last counted
};

}  // namespace lacuna::flows
