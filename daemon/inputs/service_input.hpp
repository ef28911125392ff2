#pragma once

#include "daemon/http/routes.hpp"
#include "daemon/metrics/exposition.hpp"
#include "daemon/options.hpp"
#include "ingest/input.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

class Inputs;

// An input that runs in the daemon, with its threads, routes, metrics and saved state. Each has a folder
// beside this file, and one line in the constructor of Inputs.
//
// Its constructor takes (const Options&, Inputs&), reads what it saved, and starts nothing. The members of
// ingest::Input are called under the lock of Inputs::deliver(); the members below, from any thread.
class ServiceInput : public ingest::Input {
 public:
  virtual void add_routes(Routes& /*routes*/) {}

  // Whether the bin is from a past that the input fetches only to learn from. Nobody is told of its
  // incidents.
  virtual bool is_history(BinIndex /*bin*/) const { return false; }

  virtual void start() {}
  // Ends the input's threads. It may be called more than once, and without start().
  virtual void stop() {}
  virtual void reconfigure(const Options& /*options*/) {}

  // Adds the records that have changed since the last call.
  virtual void save(pipeline::Changes& /*changes*/) {}
  // Rethrows a failure of the input's own thread.
  virtual void check() const {}

  virtual void expose(Exposition& metrics) const = 0;
};

}  // namespace lacuna::daemon
