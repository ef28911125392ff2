// A prefix file. What it yields must be found again in the table.
#include <array>

#include "ingest/mapping/prefix_file.hpp"
#include "tests/fuzz/fuzz.hpp"

void lacuna::fuzz::run(std::string_view input) {
  text::File file = text::File::from_memory("prefixes", input);
  mapping::Rules rules;
  mapping::read_prefix_file(file, rules);
  const mapping::PrefixTable table(rules.prefixes);
  for (const auto& [prefix, node] : rules.prefixes) {
    NodeId found{};
    table.find(std::array{mapping::Search{&prefix.address, &found}});
    require(index_of(found) < rules.nodes.size(), "a prefix's first address has a node");
  }
}
