#include "ingest/mapping/rules.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "ingest/text/unicode.hpp"

namespace lacuna::mapping {

NodeId Rules::node_named(std::string_view name) {
  if (const auto known = nodes.find(name)) return *known;
  if (name.empty()) throw Error("a node's name is empty");
  if (name == any_node_name) throw Error("\"*\" stands for all nodes, and cannot be the name of one");
  if (name.size() > most_name_bytes) {
    throw Error(fmt::format("the name {} is over the limit of {} bytes", text::quote(name), most_name_bytes));
  }
  if (name.find('\0') != std::string_view::npos)
    throw Error(fmt::format("the name {} holds a NUL character", text::quote(name)));
  if (!text::is_utf8(name)) {
    throw Error(fmt::format("the name {} is not UTF-8; save the file as UTF-8", text::quote(name)));
  }
  if (nodes.size() == most_nodes) throw Error(fmt::format("more than the limit of {} nodes", most_nodes));
  return nodes.intern(name);
}

}  // namespace lacuna::mapping
