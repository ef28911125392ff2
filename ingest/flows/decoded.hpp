// Datagrams that arrived together, between being decoded and being counted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ingest/flows/counter.hpp"
#include "ingest/wire/flow.hpp"
#include "ingest/wire/protocols.hpp"

namespace lacuna::flows {

// It is meant to be used again and again, by one thread with one collector.
struct Decoded final : wire::FlowSink {
  void take(const wire::Batch& batch) override {
    batches.emplace_back(batch).interfaces = {};
    flows.insert(flows.end(), batch.flows.begin(), batch.flows.end());
    interfaces.insert(interfaces.end(), batch.interfaces.begin(), batch.interfaces.end());
  }

  // Once all have been taken, points each batch at the copies of its flows.
  void finish() {
    std::span<const wire::Flow> rest = flows;
    for (wire::Batch& batch : batches) {
      batch.flows = rest.first(batch.flows.size());
      rest = rest.subspan(batch.flows.size());
    }
  }

  void clear() {
    batches.clear();
    flows.clear();
    interfaces.clear();
  }

  Timestamp arrival;
  std::size_t datagrams = 0;
  std::uint64_t drops = 0;  // by the kernel, since the batch before
  std::vector<wire::Batch> batches;
  std::vector<wire::Flow> flows;
  std::vector<wire::InterfaceName> interfaces;
  wire::DecodeBuffers buffers;
  FlowCounter::Workspace workspace;
};

}  // namespace lacuna::flows
