// Flows that another program wrote, in any of the formats of log_formats.hpp.
#pragma once

#include <cstdint>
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

  // Empty at the end. Hand each to Decoder::accept. They come roughly in the log's order.
  std::optional<wire::LoggedFlow> next();

  // How many of its rows have said that records are missing.
  std::uint64_t gaps() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::recordings
