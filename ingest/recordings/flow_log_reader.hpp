// Flows that another collector wrote: nfdump's CSV, and GoFlow2's and pmacct's JSON Lines.
#pragma once

#include <memory>
#include <optional>

#include "ingest/text/file.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::recordings {

// Tells a flow log from a trace by its columns or keys. Consumes nothing.
bool is_flow_log(text::File& input);

class FlowLogReader {
 public:
  // Throws InputError, as does next().
  explicit FlowLogReader(text::File& input);
  ~FlowLogReader();

  // Empty at the end. Hand each to Decoder::accept. They come in the log's order, which is roughly by
  // arrival.
  std::optional<wire::LoggedFlow> next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::recordings
