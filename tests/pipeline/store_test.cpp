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

// Enough to fill several pages of each table.
class DamagedStore : public StoreTest {
 protected:
  static constexpr std::size_t bins = 200;
  static constexpr std::size_t incidents = 40;
  static constexpr std::size_t page_bytes = 4096;

  void SetUp() override {
    Changes changes{.records = {{"tracking", "kept"}}};
    for (std::size_t index = 1; index <= bins; ++index) changes.bins.push_back(bin_at(1000 + index));
    for (std::size_t id = 1; id <= incidents; ++id) changes.incidents.push_back(incident(id));
    Store(options, grid).commit(changes);
    sound = test::read_file(file);
  }

  void replace_file(const std::string& content) const {
    std::filesystem::remove_all(*options.directory);
    folder.write("state/lacuna.db", content);
  }

  std::string sound;
};

TEST_F(DamagedStore, LosesNothingToDamageInTheFirstPage) {
  std::vector<std::size_t> places{sound.find("CREATE TABLE bins"), sound.find("packed BLOB"),
                                  sound.find("tablebins")};
  for (std::size_t at = 0; at < 120; at += 4) places.push_back(at);
  for (const std::size_t at : places) {
    replace_file(std::string(sound).replace(at, 8, "garbage!"));
    Store store(options, grid);
    EXPECT_TRUE(store.health().durable && store.commit({.bins = {bin_at(2000)}})) << at;
    EXPECT_EQ(store.bins(everything).size(), bins + 1) << at;
    EXPECT_EQ(store.incidents({}).size(), incidents) << at;
    EXPECT_EQ(store.record("tracking"), "kept") << at;
  }
}

TEST_F(DamagedStore, LosesAtMostAPageOfRowsOrTheTableThatItIsTheRootOf) {
  constexpr std::size_t most_rows_in_a_page = 20;
  int tables_lost = 0;
  for (std::size_t page = page_bytes; page < sound.size(); page += page_bytes) {
    for (const std::size_t at : {page, page + page_bytes - 100}) {
      replace_file(std::string(sound).replace(at, 8, 8, '\xff'));
      Store store(options, grid);
      const std::size_t bins_lost = bins - store.bins(everything).size();
      const std::size_t incidents_lost = incidents - store.incidents({}).size();
      EXPECT_LE((bins_lost > 0) + (incidents_lost > 0) + (store.record("tracking") != "kept"), 1) << at;
      if (bins_lost == bins || incidents_lost == incidents) {
        ++tables_lost;
      } else {
        EXPECT_LE(bins_lost + incidents_lost, at == page ? most_rows_in_a_page : 1) << at;
      }
      EXPECT_TRUE(store.commit({.bins = {bin_at(2000)}})) << at;
    }
  }
  EXPECT_LE(tables_lost, 2);
}

TEST_F(DamagedStore, KeepsWhatLiesBetweenTwoDamagedPages) {
  std::string damaged = sound;
  for (const int index : {1040, 1160})
    damaged.replace(sound.find(pack(*bin_at(index))) / page_bytes * page_bytes, 8, 8, '\xff');
  replace_file(damaged);
  Store store(options, grid);
  EXPECT_EQ(store.bins({BinIndex{1060}, BinIndex{1139}}).size(), 80U);
}

TEST_F(DamagedStore, LeavesOutADamagedValueAndSaysSo) {
  replace_file(std::string(sound).replace(sound.find(pack(*bin_at(1100))) + 50, 8, "garbage!"));
  Store store(options, grid);
  for (int reading = 0; reading < 2; ++reading) EXPECT_EQ(store.bins(everything).size(), bins - 1);
  EXPECT_EQ(store.health().damaged_values, 1U);
  EXPECT_EQ(store.health().files_set_aside, 0U);
}

TEST_F(DamagedStore, KeepsTheStartOfAFileThatWasCutShort) {
  replace_file(sound.substr(0, sound.find(pack(*bin_at(1100))) + page_bytes));
  EXPECT_EQ(Store(options, grid).bins({BinIndex{1001}, BinIndex{1100}}).size(), 100U);
}

TEST_F(DamagedStore, DoesNotTakeAnEmptiedFileForANewOne) {
  replace_file("");
  Store store(options, grid);
  EXPECT_EQ(store.health().files_set_aside, 1U);
  EXPECT_TRUE(store.health().durable && store.commit({.bins = {bin_at(2000)}}));
}

TEST_F(StoreTest, LeavesOnlyTheDamagedBinOutOfASeries) {
  Store(options, grid).commit({.reports = {report_at(1), report_at(2), report_at(3)}});
  Database(file).execute("UPDATE reports SET nodes = 'garbage' WHERE bin = 2");
  Store store(options, grid);
  EXPECT_EQ(store.series({Measure::bytes, "a", "b"}, everything).size(), 2U);
  EXPECT_FALSE(store.readings(BinIndex{2}));
  EXPECT_EQ(store.health().damaged_values, 1U);
}

TEST_F(StoreTest, BeginsOnAFullDiskWithoutSeeingDamage) {
  std::optional<Store> store;
  {
    const FullDisk full;
    store.emplace(options, grid).return_to_directory();
  }
  EXPECT_FALSE(store->health().durable);
  store->return_to_directory();
  EXPECT_TRUE(store->health().durable);
  EXPECT_EQ(store->health().files_set_aside, 0U);
}

TEST_F(StoreTest, IgnoresTheLogOfAFileThatWasRemoved) {
  {
    Store store(options, grid);
    store.commit({.bins = {bin_at(1)}});
    std::filesystem::copy(file.string() + "-wal", folder / "log");
  }
  std::filesystem::rename(folder / "log", file.string() + "-wal");
  std::filesystem::remove(file);
  EXPECT_FALSE(Store(options, grid).bin_range());
}

TEST_F(StoreTest, IsDurableBesideAnIdleShell) {
  Store(options, grid).commit({.bins = {bin_at(1)}});
  Database shell(file);
  ASSERT_EQ(shell.integer("SELECT count(*) FROM bins"), 1);
  Store store(options, grid);
  EXPECT_TRUE(store.commit({.bins = {bin_at(2)}}));
  EXPECT_EQ(shell.integer("SELECT count(*) FROM bins"), 2);
}

TEST_F(StoreTest, MovesBackToAFileThatWasLockedAtTheStart) {
  Store(options, grid).commit({.bins = {bin_at(1)}});
  {
    std::optional<Database> shell(file);
    shell->execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
    Store store(options, grid);
    store.commit({.bins = {bin_at(2)}});
    store.return_to_directory();
    EXPECT_FALSE(store.health().durable);
    shell.reset();
    store.return_to_directory();
    EXPECT_TRUE(store.health().durable);
    store.commit({.bins = {bin_at(3)}});
  }
  EXPECT_EQ(Store(options, grid).bins(everything).size(), 3U);
}

TEST_F(StoreTest, DoesNotMoveOverAStateThatItHasNotRead) {
  Store({.directory = folder / "elsewhere"}, grid).commit({.bins = {bin_at(1)}});
  folder.write("state", "a file is in the directory's way");
  {
    Store store(options, grid);
    store.commit({.bins = {bin_at(2), bin_at(3)}});
    std::filesystem::remove(folder / "state");
    std::filesystem::rename(folder / "elsewhere", folder / "state");
    store.return_to_directory();
    EXPECT_FALSE(store.health().durable);
  }
  EXPECT_EQ(Store(options, grid).bins(everything).size(), 1U);
}

TEST_F(StoreTest, ListsMoreIncidentsThanItReadsAtOnce) {
  Store store({}, grid);
  Changes changes;
  for (std::uint64_t id = 1; id <= 600; ++id) changes.incidents.push_back(incident(id));
  store.commit(changes);
  EXPECT_EQ(store.incidents({}), changes.incidents);
  EXPECT_EQ(store.incidents({.limit = 512}).front().id, 89U);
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
