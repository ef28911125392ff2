#pragma once

#include <optional>

#include "core/time.hpp"

namespace lacuna::daemon {

// Catches SIGHUP, SIGINT and SIGTERM for as long as it lives, on whichever thread they land, and keeps them
// until they are asked for. There may be only one at a time.
class Signals {
 public:
  Signals();
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  // The oldest signal that has not been returned yet. Empty if none comes in time.
  std::optional<int> await(Duration timeout) const;

 private:
  int read_end_ = -1;
};

}  // namespace lacuna::daemon
