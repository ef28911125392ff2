#include "pipeline/state/store.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <random>

#include "pipeline/format/incident_json.hpp"
#include "pipeline/maintenance.hpp"
#include "pipeline/state/packing.hpp"
#include "pipeline/state/schema.hpp"
#include "tests/fuzz/seed.hpp"
#include "tests/support/support.hpp"

namespace lacuna::pipeline {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr BinGrid grid{.width = 1min};
constexpr BinRange everything{BinIndex{0}, BinIndex{1'000'000}};

NodeNames names(std::vector<std::string> list) {
  return std::make_shared<const std::vector<std::string>>(std::move(list));
}

// Its values do not compress.
std::shared_ptr<const ClosedBin> bin_at(std::int64_t index) {
  std::mt19937_64 random(index);
  Matrix matrix{Measure::bytes};
  for (std::uint32_t pair = 0; pair < 9; ++pair) {
    matrix.cells.push_back({{NodeId{pair / 3}, NodeId{pair % 3}},
                            std::generate_canonical<double, 53>(random),
                            8,
                            pair == 4,
                            pair % 2 == 0});
  }
  return std::make_shared<const ClosedBin>(
      ClosedBin{BinIndex{index},
                names({"a", "b\"\n", "ç"}),
                {matrix},
                {{"192.0.2.1", 0.5F}},
                {{NodeId{1}, {{TalkerKind::protocol, "udp", 1e6, 1e3}}}}});
}

std::shared_ptr<const BinReport> report_at(std::int64_t index, std::vector<std::string> nodes = {"a", "b"}) {
  const auto rate = static_cast<float>(index);
  const MeasureReport measure{Measure::bytes,
                              {{{any_node, NodeId{1}}, 3 * rate},
                               {{NodeId{1}, NodeId{0}}, 2 * rate},
                               {{NodeId{0}, NodeId{1}}, rate}}};
  return std::make_shared<const BinReport>(BinReport{BinIndex{index}, names(std::move(nodes)), {measure}});
}

Incident incident(std::uint64_t id, std::optional<Timestamp> end = std::nullopt) {
  return {.id = id,
          .fired = Timestamp(id * 1h),
          .start = Timestamp(id * 1h),
          .end = end,
          .origin = "</script>\n",
          .destination = "*",
          .kind = IncidentKind::black_hole,
          .observed = 12.5,
          .pair_count = 1,
          .pairs = {{"a", "b", 1, 2, 3}},
          .talkers = {{TalkerKind::tcp_flags, "SYN", 4, 5}}};
}

std::vector<std::uint64_t> ids(const std::vector<Incident>& incidents) {
  std::vector<std::uint64_t> result(incidents.size());
  std::ranges::transform(incidents, result.begin(), &Incident::id);
  return result;
}

// No file of this process may grow past a page for as long as this lives.
class FullDisk {
 public:
  FullDisk() {
    std::signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit full{4096, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &full);
  }
  ~FullDisk() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

class StoreTest : public testing::Test {
 protected:
  test::ScratchFolder folder;
  StateOptions options{.directory = folder / "state"};
  std::filesystem::path file = folder / "state/lacuna.db";
};

TEST_F(StoreTest, GivesBackWhatWasCommitted) {
  Store(options, grid)
      .commit({.bins = {bin_at(5), bin_at(7)},
               .incidents = {incident(1)},
               .records = {{"model", std::string("a\0b", 3)}}});
  Store store(options, grid);
  const auto bins = store.bins(everything);
  ASSERT_EQ(bins.size(), 2U);
  EXPECT_EQ(bins[1].index, BinIndex{7});
  EXPECT_EQ(*bins[1].nodes, *bin_at(7)->nodes);
  EXPECT_EQ(bins[1].matrices, bin_at(7)->matrices);
  EXPECT_EQ(bins[1].exporters, bin_at(7)->exporters);
  EXPECT_EQ(bins[1].talkers, bin_at(7)->talkers);
  EXPECT_EQ(store.incident(1), incident(1));
  EXPECT_EQ(store.record("model"), std::string("a\0b", 3));
  EXPECT_EQ(store.record("other"), std::nullopt);
  EXPECT_TRUE(store.health().durable);
}

TEST_F(StoreTest, KeepsALargeRecordInPiecesAndLeavesNoneBehind) {
  std::string large;
  for (int line = 0; line < 40; ++line)
    large += std::string(std::size_t{1} << 20U, static_cast<char>('0' + line));
  Store(options, grid).commit({.records = {{"model", large}, {"model 2", "apart"}, {"empty", ""}}});
  EXPECT_EQ(Database(file).integer("SELECT count(*) FROM records"), 3 + 2);
  Store store(options, grid);
  EXPECT_TRUE(store.record("model") == large);
  store.commit({.records = {{"model", "small"}}});
  EXPECT_TRUE(store.record("model") == "small");
  EXPECT_EQ(store.record("model 2"), "apart");
  EXPECT_EQ(store.record("empty"), "");
}

TEST_F(StoreTest, FollowsAPairByNameWhileNodesAreRenumbered) {
  Store store({}, grid);
  store.commit({.reports = {report_at(1), report_at(2, {"c", "d"}), report_at(3, {"b", "a"})}});
  const auto points = store.series({Measure::bytes, "a", "b"}, everything);
  ASSERT_EQ(points.size(), 2U);
  EXPECT_EQ(points[0].reading.observed, 1);
  EXPECT_EQ(points[1].reading.observed, 6);
  EXPECT_EQ(store.series({Measure::bytes, "*", "d"}, everything).at(0).reading.observed, 6);
  EXPECT_TRUE(store.series({Measure::packets, "a", "b"}, everything).empty());
  EXPECT_EQ(store.readings(BinIndex{2})->measures.at(0).readings.size(), 3U);
}

TEST_F(StoreTest, FiltersIncidents) {
  Store store({}, grid);
  store.commit({.incidents = {incident(1, Timestamp(2h)), incident(2), incident(3, Timestamp(4h))}});
  EXPECT_THAT(ids(store.incidents({})), testing::ElementsAre(1, 2, 3));
  EXPECT_THAT(ids(store.incidents({.only_open = true})), testing::ElementsAre(2));
  EXPECT_THAT(ids(store.incidents({.from = Timestamp(150min), .to = Timestamp(170min)})),
              testing::ElementsAre(2));
  EXPECT_THAT(ids(store.incidents({.limit = 2})), testing::ElementsAre(2, 3));
}

TEST_F(StoreTest, StopsGrowingOnceRetentionIsReached) {
  options.history = options.incident_history = 200min;
  Store store(options, grid);
  std::vector<std::uint64_t> sizes;
  for (std::int64_t first = 0; first < 4000; first += 100) {
    Changes changes{.incidents = {incident(first / 60, Timestamp(first * 1min))},
                    .oldest_needed = BinIndex{first - 100}};
    for (std::int64_t index = first; index < first + 100; ++index) {
      changes.bins.push_back(bin_at(index));
      changes.reports.push_back(report_at(index));
    }
    ASSERT_TRUE(store.commit(changes));
    sizes.push_back(store.health().file_bytes);
  }
  EXPECT_LE(sizes.back(), sizes.at(10) * 1.1);
  EXPECT_EQ(store.bin_range()->first, BinIndex{3800});
  EXPECT_EQ(store.reading_range()->first, BinIndex{3800});
  EXPECT_EQ(store.incidents({}).size(), 2U);
}

TEST_F(StoreTest, HoldsChangesWhileTheDiskIsFull) {
  {
    Store store(options, grid);
    {
      const FullDisk full;
      EXPECT_FALSE(store.commit({.bins = {bin_at(1)}, .incidents = {incident(1)}}));
      EXPECT_FALSE(store.commit({.bins = {bin_at(2)}}));
    }
    EXPECT_TRUE(store.health().failing);
    EXPECT_EQ(store.health().unsaved_bins, 2U);
    EXPECT_EQ(store.incidents({}).size(), 1U);
    EXPECT_TRUE(store.commit({}));
    EXPECT_FALSE(store.health().failing);
  }
  Store store(options, grid);
  EXPECT_EQ(store.bins(everything).size(), 2U);
  EXPECT_EQ(store.incident(1), incident(1));
}

TEST_F(StoreTest, GivesUpReadingsAndThenTheOldestBinsAtTheLimit) {
  options.max_unsaved_bytes = pack(*bin_at(3)).size() + pack(*bin_at(4)).size();
  Store store(options, grid);
  {
    const FullDisk full;
    for (std::int64_t index = 0; index < 5; ++index)
      store.commit({.bins = {bin_at(index)}, .reports = {report_at(index)}});
  }
  EXPECT_TRUE(store.commit({}));
  EXPECT_EQ(store.health().lost_bins, 3U);
  EXPECT_EQ(store.bin_range()->first, BinIndex{3});
  EXPECT_FALSE(store.reading_range());
}

TEST_F(StoreTest, SetsDamagedFilesAsideUnchanged) {
  Store(options, grid).commit({.bins = {bin_at(1)}});
  std::string torn = test::read_file(file);
  std::fill(torn.begin() + 4096, torn.end(), '\x7f');
  const std::vector<std::pair<std::string, std::string>> cases{
      {torn, ".damaged"}, {"not a database, but long enough to be read as one", ".damaged.2"}};
  for (const auto& [content, suffix] : cases) {
    folder.write("state/lacuna.db", content);
    Store store(options, grid);
    EXPECT_EQ(store.health().files_set_aside, 1U);
    EXPECT_EQ(test::read_file(file.string() + suffix), content);
    EXPECT_TRUE(store.commit({.bins = {bin_at(2)}}));
  }
}

TEST_F(StoreTest, RefusesANewerFormatAndLeavesItAlone) {
  Store(options, grid).commit({.bins = {bin_at(1)}});
  Database(file).execute("PRAGMA user_version = 99; PRAGMA wal_checkpoint(TRUNCATE)");
  const std::string before = test::read_file(file);
  EXPECT_THAT([&] { Store(options, grid); },
              testing::ThrowsMessage<Error>(HasSubstr("format 99, from a newer Lacuna")));
  EXPECT_EQ(test::read_file(file), before);
}

TEST_F(StoreTest, RefusesASecondUser) {
  const Store first(options, grid);
  EXPECT_THAT([&] { Store(options, grid); },
              testing::ThrowsMessage<Error>(HasSubstr("another Lacuna is using")));
}

TEST_F(StoreTest, KeepsACopyAndItsIncidentsWhenTheBinWidthChanges) {
  Store(options, grid).commit({.bins = {bin_at(1)}, .reports = {report_at(1)}, .incidents = {incident(1)}});
  Store store(options, {.width = 5min});
  EXPECT_FALSE(store.bin_range());
  EXPECT_FALSE(store.reading_range());
  EXPECT_EQ(store.incident(1), incident(1));
  EXPECT_EQ(Database(file.string() + ".bin-1m").integer("SELECT count(*) FROM bins"), 1);
}

TEST_F(StoreTest, MigratesWithACopyToRollBackTo) {
  Store(options, grid).commit({.bins = {bin_at(1)}});
  std::vector<std::string_view> steps(state_migrations.begin(), state_migrations.end());
  steps.emplace_back("ALTER TABLE bins RENAME TO slabs; SELECT * FROM no_such_table");
  EXPECT_THROW(StateFile(*options.directory).open(steps), StorageError);
  steps.back() = "ALTER TABLE bins RENAME TO slabs";
  EXPECT_EQ(StateFile(*options.directory).open(steps).integer("SELECT count(*) FROM slabs"), 1);

  std::filesystem::remove(file.string() + "-wal");
  std::filesystem::rename(file.string() + ".format-" + std::to_string(state_migrations.size()), file);
  EXPECT_EQ(Store(options, grid).bins(everything).size(), 1U);
}

TEST(StoredJson, ReadsBack) {
  Incident full = incident(3, Timestamp(9h));
  full.suspects = {{SuspectKind::link, "a - b", 0.5}};
  EXPECT_EQ(incident_from_json(test::seed_fuzzer("checkpoint", to_json(full))), full);
  const std::string plan = to_json(MaintenancePlan{3,
                                                   {{1, "a\"", "", {}, Timestamp(1h), Timestamp(2h), "x"},
                                                    {2, "", "r", {"a", "b"}, Timestamp(1h), Timestamp(3h)}}});
  EXPECT_EQ(to_json(plan_from_json(test::seed_fuzzer("checkpoint", plan))), plan);
}

TEST(Packing, NoticesEveryDamagedByte) {
  const std::string packed = pack(*bin_at(1));
  test::seed_fuzzer("cluster", test::fuzz_part('a', decompress(packed)) +
                                   test::fuzz_part('b', decompress(packed)) +
                                   test::fuzz_part('a', decompress(pack(*bin_at(2)))));
  test::seed_fuzzer("cluster", test::fuzz_part('N', decompress(pack(bin_at(1)->nodes))));
  for (std::size_t at = 0; at < packed.size(); ++at) {
    std::string damaged = packed;
    damaged[at] ^= 0x21;
    EXPECT_THROW(unpack_bin(damaged), DamageError) << at;
    EXPECT_THROW(unpack_bin(packed.substr(0, at)), DamageError) << at;
  }
}

}  // namespace
}  // namespace lacuna::pipeline
