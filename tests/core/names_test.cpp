#include <gtest/gtest.h>

#include "core/csv.hpp"
#include "core/node.hpp"

namespace lacuna {
namespace {

TEST(NodeTable, HandsOutListsThatNeverChange) {
  NodeTable table;
  const NodeId ams = table.intern("ams");
  const NodeNames before = table.names();
  EXPECT_EQ(table.intern("ams"), ams);
  EXPECT_EQ(table.names(), before);

  const NodeId fra = table.intern("fra");
  EXPECT_EQ(before->size(), 1U);
  EXPECT_EQ(name_of(table.names(), fra), "fra");
  EXPECT_EQ(name_of(table.names(), any_node), "*");
  EXPECT_EQ(table.find("lon"), std::nullopt);
}

TEST(CsvField, QuotesOnlyWhereNeeded) {
  EXPECT_EQ(csv_field("Zürich"), "Zürich");
  EXPECT_EQ(csv_field("a,\"b\""), "\"a,\"\"b\"\"\"");
  EXPECT_EQ(csv_field("two\nlines"), "\"two\nlines\"");
}

TEST(CsvField, DisarmsFormulasReversibly) {
  EXPECT_EQ(csv_field("=1+1"), "'=1+1");
  for (const char* name : {"=1+1", "'=1+1", "'s-Hertogenbosch", "-", "'", "ams"}) {
    EXPECT_EQ(without_formula_guard(csv_field(name)), name);
  }
}

}  // namespace
}  // namespace lacuna
