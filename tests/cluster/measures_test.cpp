// What is posted to an edge, and does not come from flows.
#include <gmock/gmock.h>

#include "tests/cluster/one_broker.hpp"

namespace lacuna::test {
namespace {

constexpr int minutes = 3;
constexpr std::string_view declared = "[[measure]]\nname = 'errors'\nkind = 'ratio'";

// The node d has nothing but totals, and the mesh is probed only in part.
std::string mesh_and_totals(std::int64_t first_second) {
  std::string body = "time,origin,destination,value,measure,samples\n";
  for (int minute = 0; minute < minutes; ++minute) {
    for (const char* row :
         {"c,a,12.5,latency,", "a,b,30.25,latency,", "c,a,0.05,loss,20", "a,b,0,loss,60", "b,c,0.25,errors,8",
          "b,a,700,bytes,", "b,*,1000,bytes,", "*,a,900,bytes,", "d,*,0,bytes,", "*,d,40,packets,"}) {
      body += fmt::format("{},{}\n", first_second + 60 * minute, row);
    }
  }
  return body;
}

TEST_F(OneBroker, AMeshAndMeasuredTotalsArriveWhole) {
  Site alone(declared, "1m");
  alone.start();
  join(edge, "edge", port, declared);
  join(analyser, "analyser", port, declared);
  for (const Site* site : {&alone, &edge})
    ASSERT_EQ(site->daemon->post("/api/v1/measurements", mesh_and_totals(first_second)).status, 200);
  ASSERT_TRUE(has_analysed(alone, minutes));
  ASSERT_TRUE(has_analysed(analyser, minutes)) << analyser.daemon->errors();

  const auto cells = stored_cells(analyser);
  EXPECT_EQ(cells.size(), 10U * minutes);
  EXPECT_EQ(cells, stored_cells(alone));
  const std::int64_t bin = first_second / 60;
  EXPECT_EQ(cells.at(fmt::format("{} loss c a", bin)), (Cell{.value = 0.05, .quantum = 1.F / 20}));
  EXPECT_EQ(cells.at(fmt::format("{} bytes b *", bin)), Cell{.value = 1000});
  for (const char* measure : {"latency", "loss", "errors", "bytes", "packets"}) {
    const std::string target = fmt::format("/api/v1/matrix?measure={}", measure);
    for (const char* list : {"pairs", "totals"}) {
      EXPECT_THAT(analyser.json(target).at(list).as_array(),
                  testing::UnorderedElementsAreArray(alone.json(target).at(list).as_array()))
          << measure;
    }
  }
}

}  // namespace
}  // namespace lacuna::test
