#include "daemon/api/read_api.hpp"

#include <gtest/gtest.h>

#include "pipeline/format/json_object.hpp"

namespace lacuna::daemon {
namespace {

TEST(ReadApi, GivesALongSeriesInPages) {
  constexpr std::int64_t page_bins = 50'000;
  constexpr BinGrid grid{.width = std::chrono::seconds(1)};
  const auto nodes = std::make_shared<const std::vector<std::string>>(std::vector<std::string>{"a", "b"});
  pipeline::Changes changes;
  for (std::int64_t kept = 0; kept < page_bins + 3; ++kept) {  // every other bin is missing
    changes.reports.push_back(std::make_shared<const pipeline::BinReport>(
        pipeline::BinReport{BinIndex{2 * kept}, nodes, {{Measure::bytes, {{{NodeId{0}, NodeId{1}}, 5}}}}}));
  }
  pipeline::Store store({}, grid);
  store.commit(std::move(changes));
  const pipeline::LiveResults results;
  Routes routes;
  add_read_api(routes, results, store);

  const std::string target = "/api/v1/series?origin=a&destination=b";
  const pipeline::JsonObject first(routes.handle({"GET", target}).body);
  const pipeline::JsonObject second(routes.handle({"GET", target + "&from=" + first.text("next")}).body);
  EXPECT_FALSE(second.has("next"));
  std::vector<std::string> times = first.texts("time");
  EXPECT_EQ(std::ssize(times), page_bins);
  std::ranges::copy(second.texts("time"), std::back_inserter(times));
  ASSERT_EQ(std::ssize(times), page_bins + 3);
  for (std::int64_t kept = 0; kept < std::ssize(times); ++kept)
    ASSERT_EQ(times[kept], format_time(grid.start_of(BinIndex{2 * kept})));
}

}  // namespace
}  // namespace lacuna::daemon
