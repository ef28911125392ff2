#pragma once

#include <map>
#include <string>

#include "core/time.hpp"

namespace lacuna::pipeline {

// What has become of nodes that the configuration once had. It holds for stored bins as for new ones.
struct NodeChanges {
  const std::string& present_name(const std::string& name) const {
    const auto found = new_names.find(name);
    return found == new_names.end() ? name : found->second;
  }

  std::map<std::string, std::string> new_names;  // by former name
  // Each node's last bin, up to which its traffic is forgotten. If it is measured later, it is a new node.
  std::map<std::string, BinIndex> retired;
};

}  // namespace lacuna::pipeline
