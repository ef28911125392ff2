#include "config/topology_keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "core/node.hpp"

namespace lacuna::config {
namespace {

using alerts::Link;

// What the links so far have named.
struct Taken {
  std::set<std::string> routers;
  std::set<std::pair<std::string, std::string>> ends;
  std::set<std::string> names;
};

std::string name_in(const Value& value) {
  std::string name = value.text();
  if (name.empty() || name == any_node_name) value.must_be("a name");
  return name;
}

void read_ends(const Value& value, Link& link) {
  std::vector<std::string> ends;
  value.each([&](const Value& end) { ends.push_back(name_in(end)); });
  if (ends.size() != 2 || ends[0] == ends[1])
    value.fail(R"(must name two different ends, as in ["ams", "fra"])");
  link.one_end = ends[0];
  link.other_end = ends[1];
}

void finish(const Value& table, Link& link, Taken& taken) {
  if (link.name.empty()) link.name = link.one_end + " - " + link.other_end;
  if (!taken.ends.emplace(std::minmax(link.one_end, link.other_end)).second) {
    table.fail(
        fmt::format("joins '{}' and '{}' again; list parallel links as one", link.one_end, link.other_end));
  }
  if (!taken.names.insert(link.name).second) table.fail(fmt::format("repeats the name '{}'", link.name));
  taken.routers.insert({link.one_end, link.other_end});
  if (taken.routers.size() > alerts::max_routers || taken.names.size() > alerts::max_links) {
    table.fail(fmt::format("is one too many: a topology holds {} links among {} routers", alerts::max_links,
                           alerts::max_routers));
  }
}

}  // namespace

Key link_keys(std::vector<Link>& links) {
  const auto cost = [&](const Value& value) {
    links.back().cost = static_cast<std::uint32_t>(value.integer(1, alerts::max_link_cost));
  };
  return {.name = "link",
          .read = [&](const Value& /*table*/) { links.emplace_back(); },
          .keys = {{.name = "between",
                    .read = [&](const Value& value) { read_ends(value, links.back()); },
                    .required = true},
                   {"cost", cost},
                   {"name", [&](const Value& value) { links.back().name = name_in(value); }}},
          .check = [&links, taken = std::make_shared<Taken>()](
                       const Value& table) { finish(table, links.back(), *taken); }};
}

}  // namespace lacuna::config
