// The keys that say where flows come from and which nodes they belong to.
#pragma once

#include <memory>
#include <vector>

#include "config/schema.hpp"
#include "daemon/options.hpp"

namespace lacuna::config {

// It must outlive the keys that it gives.
class FlowKeys {
 public:
  explicit FlowKeys(daemon::Options& options);
  ~FlowKeys();

  // Adds its keys to [listen], and its own tables: [flows], [mapping], [[exporter]] and [[node]].
  std::vector<Key> added_to(std::vector<Key> keys);

  // Once the configuration has been read: reads the prefix file and builds the mapping. Throws InputError.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::config
