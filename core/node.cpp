#include "core/node.hpp"

namespace lacuna {

NodeId NodeTable::intern(std::string_view name) {
  if (const auto known = find(name)) return *known;
  const auto node = static_cast<NodeId>(list_.size());
  list_.emplace_back(name);
  ids_.emplace(name, node);
  shared_.reset();
  return node;
}

std::optional<NodeId> NodeTable::find(std::string_view name) const {
  if (name == any_node_name) return any_node;
  const auto found = ids_.find(name);
  if (found == ids_.end()) return std::nullopt;
  return found->second;
}

NodeNames NodeTable::names() {
  if (!shared_) shared_ = std::make_shared<const std::vector<std::string>>(list_);
  return shared_;
}

}  // namespace lacuna
