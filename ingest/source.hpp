// Recorded input, whatever its format, as a stream of closed bins.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/bin.hpp"
#include "core/time.hpp"
#include "ingest/flows/health.hpp"
#include "ingest/flows/options.hpp"
#include "ingest/traces/options.hpp"

namespace lacuna::ingest {

class BinSource {
 public:
  virtual ~BinSource() = default;

  virtual BinGrid grid() const = 0;

  // Bins come in ascending order. Those in which nothing was measured may be left out.
  virtual std::optional<ClosedBin> next() = 0;

  // How much has been handed out, from 0 to 1.
  virtual double progress() const = 0;

  // Of what has been read so far; all zero for a trace. Safe on any thread.
  virtual flows::Health flow_health() const { return {}; }
};

struct SourceOptions {
  std::optional<Duration> bin;  // empty: a trace's own step
  // Told now and then how much of the input has been read, from 0 to 1, while open_source runs.
  std::function<void(double)> on_reading;
  // Told of whatever is left out of the input without being an error.
  std::function<void(const std::string&)> on_warning;
  TraceOptions trace;

  flows::Options flows;
  Duration lateness = std::chrono::minutes(2);
  // Flows are read to the end before any bin closes, and the first and last bins count as whole: the bins add
  // up to the recording. Otherwise they are what `serve` would have made of it.
  bool hindsight = false;
};

// Each input is a file, a folder, or "-" for standard input; together they are one stream. The format is
// told from the content. Throws InputError.
std::unique_ptr<BinSource> open_source(std::span<const std::string> inputs, const SourceOptions& options);

}  // namespace lacuna::ingest
