#pragma once

#include <cmath>
#include <cstdint>

#include "ingest/wire/flow.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace lacuna::fuzz {

// Holds every batch to what the decoder promises of it.
struct CheckedSink : wire::FlowSink {
  void take(const wire::Batch& batch) override {
    records += batch.records;
    for (const wire::Flow& flow : batch.flows) {
      require(flow.first <= flow.last && flow.last <= batch.arrival, "a flow's times are in order");
      require(flow.last - flow.first <= wire::most_flow_duration, "a flow's span is bounded");
      require(std::isfinite(flow.sampling_rate) && flow.sampling_rate >= 1, "a rate is at least 1");
    }
  }

  std::uint64_t records = 0;
};

}  // namespace lacuna::fuzz
