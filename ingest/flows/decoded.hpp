// Datagrams that arrived together, between being decoded and being counted. Mapping them needs nothing that
// threads share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ingest/mapping/mapping.hpp"
#include "ingest/wire/flow.hpp"
#include "ingest/wire/protocols.hpp"

namespace lacuna::flows {

// It is meant to be used again and again, by one thread.
struct Decoded final : wire::FlowSink {
  void take(const wire::Batch& batch) override {
    wire::Batch& held = batches.emplace_back(batch);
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
    batches.clear();
    runs.clear();
    flows.clear();
    pairs.clear();
    interfaces.clear();
    notices.clear();
  }

  Timestamp arrival;
  std::size_t datagrams = 0;
  std::uint64_t drops = 0;  // by the kernel, since the batch before
  wire::DecodeBuffers buffers;
  std::vector<wire::Batch> batches;  // whose spans are empty
  std::vector<mapping::Run> runs;    // one for each batch
  std::vector<wire::Flow> flows;
  std::vector<Pair> pairs;  // empty until map()
  std::vector<wire::InterfaceName> interfaces;
  std::vector<std::string> notices;
  std::shared_ptr<const mapping::Mapping> mapping;  // that was in use when it was last counted
};

}  // namespace lacuna::flows
