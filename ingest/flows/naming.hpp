// Learns what interfaces are called, and keeps the mapping in step with that.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ingest/flows/flow_sample.hpp"
#include "ingest/flows/options.hpp"
#include "ingest/mapping/interface_directory.hpp"

namespace lacuna::flows {

class Naming {
 public:
  // With `keeps_nodes`, a node that no interface names any more keeps its number.
  Naming(const Options& options, bool keeps_nodes) : keeps_nodes_(keeps_nodes) { configure(options); }

  void configure(const Options& options);

  // What is heard takes effect at the next update(), which copies the directory and so should be rare.
  void hear(std::span<const wire::InterfaceName> names);
  bool has_news() const { return !news_.empty(); }
  void update();

  // As configured, but with the mapping that the names give.
  const Options& options() const { return options_; }
  const std::shared_ptr<const mapping::InterfaceDirectory>& directory() const { return directory_; }

  // It stays valid, on any thread.
  FlowNames names(NodeNames nodes) const;

 private:
  bool keeps_nodes_;
  Options options_;
  std::shared_ptr<const mapping::Mapping> configured_;
  std::shared_ptr<const mapping::InterfaceDirectory> directory_ =
      std::make_shared<mapping::InterfaceDirectory>();
  std::vector<wire::InterfaceName> news_;
};

}  // namespace lacuna::flows
