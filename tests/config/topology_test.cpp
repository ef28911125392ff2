#include <gtest/gtest.h>

#include "config/config.hpp"
#include "core/error.hpp"
#include "tests/fuzz/seed.hpp"

namespace lacuna::config {
namespace {

std::string complaint(const std::string& text) {
  try {
    parse(test::seed_fuzzer("configuration", text), "lacuna.toml");
    return "accepted";
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(TopologyKeys, ReadsLinks) {
  const std::vector<alerts::Link> expected{{"ams - fra", "ams", "fra", 1}, {"north", "fra", "core", 40}};
  EXPECT_TRUE(parse(R"(
    [[link]]
    between = ["ams", "fra"]
    [[link]]
    name = "north"
    between = ["fra", "core"]
    cost = 40)",
                    "lacuna.toml")
                  .alerts.links == expected);
}

TEST(TopologyKeys, NamesTheLineAndTheCause) {
  const std::string first = "[[link]]\nbetween = ['a', 'b']\n[[link]]\n";
  for (const auto& [second, cause] : std::map<std::string, std::string>{
           {"cost = 2", "3: link needs the key 'between'"},
           {"between = ['a']", "4: link.between must name two different ends"},
           {"between = ['a', 'a']", "4: link.between must name two different ends"},
           {"between = ['a', '*']", "4: link.between must be a name"},
           {"between = ['a', 'c']\ncost = 0", "5: link.cost must be a whole number from 1"},
           {"between = ['b', 'a']", "3: link joins 'b' and 'a' again"},
           {"between = ['a', 'c']\nname = 'a - b'", "3: link repeats the name 'a - b'"}}) {
    EXPECT_TRUE(complaint(first + second).starts_with("lacuna.toml:" + cause)) << complaint(first + second);
  }
}

TEST(TopologyKeys, LimitsTheRouters) {
  std::string text;
  for (std::size_t router = 0; router < alerts::max_routers; ++router) {
    text += "[[link]]\nbetween = ['hub', '" + std::to_string(router) + "']\n";
  }
  EXPECT_TRUE(complaint(text).starts_with("lacuna.toml:8191: link is one too many")) << complaint(text);
}

}  // namespace
}  // namespace lacuna::config
