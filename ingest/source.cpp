#include "ingest/source.hpp"

#include <utility>

#include "core/error.hpp"
#include "ingest/flows/flow_source.hpp"
#include "ingest/text/file.hpp"
#include "ingest/traces/trace_source.hpp"

namespace lacuna::ingest {

// The first input decides the kind of source. A kind peeks at it to see whether it is its own, binary kinds
// before any that decode text. Traces take what is left, and explain what they cannot read.
std::unique_ptr<BinSource> open_source(std::span<const std::string> inputs, const SourceOptions& options) {
  text::FileList list(inputs);
  if (list.current() == nullptr) throw Error("no input was given");
  if (!flows::holds_flows(*list.current(), options)) return open_trace(list, options);
  if (options.trace.measure != Measure::value)
    throw InputError(list.current()->name(), "this holds flows, and --measure is only for traces");
  return flows::open_flows(std::move(list), options);
}

}  // namespace lacuna::ingest
