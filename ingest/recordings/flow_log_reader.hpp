// Flows that another program wrote, in any of the formats of log_formats.hpp.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string_view>

#include "ingest/text/file.hpp"
#include "ingest/text/time_parser.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::recordings {

// Tells a flow log from a trace by its columns or keys. Consumes nothing.
bool is_flow_log(text::File& input);

class FlowLogReader {
 public:
  // Throws InputError, as does next().
  explicit FlowLogReader(text::File& input, text::TimeParser times = text::TimeParser());
  ~FlowLogReader();

  // Empty at the end. Hand each to Decoder::accept. They come roughly in the log's order.
  std::optional<wire::LoggedFlow> next();

  // Why the totals of the rows so far may be wrong, as static text.
  const std::set<std::string_view>& warnings() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::recordings
