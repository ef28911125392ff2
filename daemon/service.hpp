#pragma once

#include <functional>
#include <memory>

#include "daemon/options.hpp"
#include "ingest/source.hpp"

namespace lacuna::daemon {

// What the daemon reads through the command line's code.
struct ServiceFiles {
  // Reads the configuration, at the start and on each SIGHUP. Throws Error.
  std::function<Options()> load;
  // If set, opens a recording to learn from when the state is empty.
  std::function<std::unique_ptr<ingest::BinSource>(const Options&)> open_primer;
};

// Runs the daemon until SIGTERM or SIGINT. Throws Error if it cannot start, or cannot save at the end.
void serve(const ServiceFiles& files);

}  // namespace lacuna::daemon
