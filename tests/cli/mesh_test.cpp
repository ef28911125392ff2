// Latency and loss, from generated meshes to incidents, estimates and suggestions.
#include <gmock/gmock.h>
#include <boost/json/parse.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <sstream>

#include "tests/cli/program.hpp"

namespace lacuna::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Row = std::vector<std::string>;

std::string mesh(const std::string& measure, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {"generate", "--measure", measure, "--seed", std::to_string(seed())});
  return lacuna(flags).output;
}

// Without the header.
std::vector<Row> rows_of(std::string_view text) {
  std::vector<Row> rows;
  for (const std::string& line : lines_of(text.substr(text.find('\n') + 1))) {
    std::istringstream fields(line);
    Row& row = rows.emplace_back();
    for (std::string field; std::getline(fields, field, ',');) row.push_back(field);
  }
  return rows;
}

std::vector<boost::json::object> objects_of(std::string_view text) {
  std::vector<boost::json::object> objects;
  for (const std::string& line : lines_of(text)) objects.push_back(boost::json::parse(line).as_object());
  return objects;
}

TEST(Mesh, EachPlantedFaultIsOneIncidentOfItsKindAndSize) {
  for (const std::string measure : {"latency", "loss"}) {
    SCOPED_TRACE(measure);
    const ScratchFolder folder;
    const std::string trace = mesh(measure, {"--nodes", "16", "--duration", "2d", "--incidents-per-day", "6",
                                             "--labels", folder / "labels"});
    const auto planted = objects_of(read_file(folder / "labels"));
    const auto found = objects_of(lacuna({"replay", "-", "--events", "-"}, trace).output);
    ASSERT_EQ(found.size(), planted.size());
    for (std::size_t index = 0; index < found.size(); ++index) {
      const auto number = [&](const char* key) { return found[index].at(key).to_number<double>(); };
      const auto added = planted[index].at("added").to_number<double>();
      EXPECT_EQ(found[index].at("kind"), planted[index].at("kind"));
      EXPECT_GE(found[index].at("fired").as_string(), planted[index].at("start").as_string());
      EXPECT_LT(found[index].at("fired").as_string(), planted[index].at("end").as_string());
      // The last may end too near the end of the trace to be resolved.
      EXPECT_TRUE(index + 1 == found.size() || found[index].at("end").is_string());
      EXPECT_NEAR(number("observed") - number("expected"), added, measure == "loss" ? 0.07 : 0.05 * added);
      if (found[index].at("kind") != "between-groups") continue;
      EXPECT_EQ(found[index].at("origins").as_array().size(), 4U);
      EXPECT_EQ(found[index].at("destinations").as_array().size(), 4U);
    }
  }
}

TEST(Mesh, AnImprovementAndALostPingAreNoIncidents) {
  std::string trace = "time,origin,destination,value,measure,samples\n";
  for (int minute = 0; minute < 600; ++minute) {
    for (const std::string_view pair : {"a,b", "b,a", "a,c", "c,b"}) {
      const int time = 1'700'000'040 + 60 * minute;
      trace += fmt::format("{},{},{},latency,\n", time, pair, minute < 400 ? 50 : 10);
      trace += fmt::format("{},{},{},loss,10\n", time, pair, minute == 450 && pair == "a,b" ? 0.1 : 0);
    }
  }
  EXPECT_EQ(lacuna({"replay", "-"}, trace).output, "No incidents.\n");
}

TEST(Mesh, CompleteEstimatesPairsThatWereNeverProbed) {
  const ScratchFolder folder;
  const auto part = [](const std::string& probed) {
    return mesh("latency", {"--nodes", "49", "--duration", "30m", "--gaps", "0", "--incidents-per-day", "0",
                            "--probed", probed});
  };
  const std::vector<Row> truth = rows_of(part("1"));
  const Outcome outcome =
      lacuna({"complete", "-", "-o", "-", "--suggest-probes", folder / "probes"}, part("0.25"));
  std::map<Row, Row> filled;
  for (const Row& row : rows_of(outcome.output)) filled[{row[0], row[1], row[2]}] = row;
  ASSERT_EQ(filled.size(), truth.size()) << outcome.errors;
  std::vector<double> errors;
  double covered = 0;
  for (const Row& row : truth) {
    const Row& own = filled.at({row[0], row[1], row[2]});
    const double value = std::stod(row[3]);
    if (own[4] == "0") continue;
    errors.push_back(std::abs(std::stod(own[3]) / value - 1));
    covered += std::stod(own[5]) <= value && value <= std::stod(own[6]) ? 1 : 0;
  }
  std::ranges::sort(errors);
  EXPECT_LT(errors.at(errors.size() / 2), 0.04);
  EXPECT_NEAR(covered / static_cast<double>(errors.size()), 0.91, 0.07);

  const std::vector<Row> probes = rows_of(read_file(folder / "probes"));
  EXPECT_EQ(probes.size() * 6, errors.size()) << "a small mesh lists all of them";
  for (const Row& probe : probes) EXPECT_EQ(filled.at({truth[0][0], probe[0], probe[1]})[4], "1");
}

TEST(Mesh, PairsThatWereNeverProbedFollowAFaultBetweenGroups) {
  // Four sites of eight hosts lie on a line. In the last bin, the first two are 40 ms further apart.
  constexpr int hosts = 32;
  constexpr int last_minute = 9;
  const auto is_cut = [](int from, int to) { return from % 4 + to % 4 == 1; };
  const auto usual = [](int from, int to) { return 5 + 20 * std::abs(from % 4 - to % 4); };
  std::mt19937 random(seed());
  std::string trace = "time,origin,destination,value\n";
  for (int from = 0; from < hosts; ++from) {
    for (int to = 0; to < hosts; ++to) {
      if (from == to || random() % 3 != 0) continue;
      for (int minute = 0; minute <= last_minute; ++minute) {
        trace += fmt::format("{},{},{},{}\n", 1'700'000'040 + 60 * minute, from, to,
                             usual(from, to) + (minute == last_minute && is_cut(from, to) ? 40 : 0));
      }
    }
  }
  const std::vector<Row> rows =
      rows_of(lacuna({"complete", "-", "-o", "-", "--measure", "latency"}, trace).output);
  std::map<bool, std::vector<double>> rises;
  for (const Row& row : rows) {
    const int from = std::stoi(row[1]);
    const int to = std::stoi(row[2]);
    if (row[0] == rows.back()[0] && row[4] == "1")
      rises[is_cut(from, to)].push_back(std::stod(row[3]) - usual(from, to));
  }
  for (const bool cut : {false, true}) {
    std::ranges::sort(rises[cut]);
    EXPECT_NEAR(rises[cut].at(rises[cut].size() / 2), cut ? 40 : 0, cut ? 10 : 2);
  }
}

TEST(Mesh, TheDaemonServesEveryPairOfEachMeasureAcrossARestart) {
  const ScratchFolder folder;
  const std::string config = folder.write("lacuna.toml", R"(
    listen.http = "127.0.0.1:0"
    window = { bin = "5m", lateness = "1s" }
    state.directory = "state"
    measure = [{ name = "dns_time", kind = "latency", unit = "s" }])");
  const auto check = [](const Server& server, const std::string& measure) {
    const auto get = [&](const std::string& route) {
      return boost::json::parse(server.get(route + "?measure=" + measure).body);
    };
    EXPECT_EQ(get("/api/v1/matrix").at("pairs").as_array().size(), 16U * 15U);
    const boost::json::value probe = get("/api/v1/probes").at("probes").at(0);
    const std::string series =
        fmt::format("/api/v1/series?measure={}&origin={}&destination={}", measure,
                    probe.at("origin").as_string().c_str(), probe.at("destination").as_string().c_str());
    EXPECT_EQ(boost::json::parse(server.get(series).body).at("observed").at(0), probe.at("expected"));
  };
  const auto post = [](const Server& server, const std::string& start) {
    const std::vector<std::string> flags{"--nodes", "16",     "--duration", "1h",      "--probed",
                                         "0.4",     "--gaps", "0",          "--start", start};
    const std::string latency = mesh("latency", flags);
    std::string body = "time,origin,destination,value,measure\n";
    for (const auto& [trace, measure] :
         {std::pair{latency, "latency"}, {latency, "dns_time"}, {mesh("loss", flags), "loss"}}) {
      for (const Row& row : rows_of(trace))
        body += fmt::format("{},{},{},{},{}\n", row[0], row[1], row[2], row[3], measure);
    }
    EXPECT_THAT(server.post("/api/v1/measurements", body).body, HasSubstr(R"("late":0)"));
    EXPECT_TRUE(server.reaches("lacuna_bins_total", 12));
  };
  for (const std::string start : {"2025-01-06T00:00:00Z", "2025-01-06T01:00:00Z"}) {
    Server server({"serve", "--config", config});
    post(server, start);
    for (const std::string measure : {"latency", "loss", "dns_time"}) check(server, measure);
    EXPECT_THAT(server.get("/metrics").body,
                HasSubstr(R"(lacuna_measure_info{measure="dns_time",kind="latency",unit="s"} 1)"));
    EXPECT_EQ(server.stop(), 0);
    EXPECT_THAT(server.errors(), Not(HasSubstr("does not fit")));
  }
}

TEST(Mesh, ImpossibleValuesAndMeasuresGetAClearError) {
  const std::string header = "time,origin,destination,value\n2025-01-06T00:00:00Z,";
  const auto error = [&](const std::string& measure, const std::string& row) {
    return lacuna({"replay", "-", "--measure", measure}, header + row + '\n').errors;
  };
  EXPECT_THAT(error("latency", "a,b,-4"), HasSubstr(R"(the latency "-4" is negative)"));
  EXPECT_THAT(error("loss", "a,b,3"), HasSubstr("not a share from 0 to 1"));
  EXPECT_THAT(error("latency", "a,*,3"), HasSubstr("only traffic can have"));
  EXPECT_THAT(error("jitter", "a,b,3"), HasSubstr("[[measure]]"));
  const ScratchFolder folder;
  for (const auto& [table, cause] : std::map<std::string, std::string>{
           {R"({ name = "loss", kind = "ratio" })", "built in"},
           {R"({ name = "My errors", kind = "ratio" })", "small letter"},
           {R"({ name = "errors", kind = "ratio" }, { name = "errors", kind = "latency" })",
            "another kind"}}) {
    EXPECT_THAT(lacuna({"check-config", folder.write("bad.toml", "measure = [" + table + "]")}).errors,
                HasSubstr(cause));
  }
}

}  // namespace
}  // namespace lacuna::test
