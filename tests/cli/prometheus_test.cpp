// Prometheus as an input: against a real server, and against mocks for the faults that it will not show.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <atomic>

#include "tests/cli/mock_server.hpp"
#include "tests/cli/site.hpp"

namespace lacuna::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;
using Words = std::vector<std::string>;

constexpr std::int64_t new_year_seconds = 1'704'067'200;

std::int64_t now_seconds() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::seconds(1);
}

std::int64_t parameter(const std::string& request, const std::string& name) {
  return std::stoll(request.substr(request.find('&' + name + '=') + name.size() + 2));
}

std::string matrix(std::string_view series, std::string_view more = "") {
  return fmt::format(R"({{"status":"success",{}"data":{{"resultType":"matrix","result":[{}]}}}})", more,
                     series);
}

// The three nodes of the flood trace at the times that were asked for. a -> b floods between these two.
MockServer::Answer traffic(const std::string& request, std::int64_t flood_start = 0,
                           std::int64_t flood_end = 0) {
  Words series;
  const std::int64_t end = parameter(request, "end");
  const std::int64_t step = parameter(request, "step");
  for (int pair = 0; pair < 9; ++pair) {
    Words points;
    for (std::int64_t time = parameter(request, "start"); time <= end; time += step) {
      const auto noise = std::hash<std::string>{}(fmt::format("{} {}", time, pair)) % 61;
      const bool flooded = pair == 1 && time > flood_start && time <= flood_end;
      points.push_back(fmt::format(R"([{},"{}"])", time, (pair + 1) * (970 + noise) * (flooded ? 20 : 1)));
    }
    series.push_back(fmt::format(R"({{"metric":{{"src":"{}","dst":"{}"}},"values":[{}]}})", "abc"[pair / 3],
                                 "abc"[pair % 3], fmt::join(points, ",")));
  }
  return {.body = matrix(fmt::to_string(fmt::join(series, ",")))};
}

const Words both_labels{"--origin-label", "src", "--destination-label", "dst"};

Outcome ask(Words command, const std::string& url, const std::string& query, const Words& more) {
  command.insert(command.end(), {"--backend", "cpu", "--prometheus", url, "--query", query});
  command.insert(command.end(), more.begin(), more.end());
  return lacuna(command);
}

// The first five minutes of 2024.
Outcome complete(const std::string& url, const std::string& query, const Words& more = both_labels) {
  return ask({"complete", "-o", "-", "--until", "2024-01-01T00:05:00Z", "--since", "5m"}, url, query, more);
}

// The rows that were not estimated, as "minute origin,destination,value".
Words measured(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  Words rows;
  for (const std::string& line : lines_of(outcome.output)) {
    std::size_t end = 0;
    for (int field = 0; field < 4; ++field) end = line.find(',', end + 1);
    if (line.substr(end).starts_with(",0,"))
      rows.push_back(line.substr(15, 1) + ' ' + line.substr(21, end - 21));
  }
  return rows;
}

class RealPrometheus : public testing::Test {
 protected:
  void SetUp() override { programs = find_peers({"promtool", "prometheus"}); }

  // A sample in the middle of each minute from the new year on. "_" leaves one out.
  void add(const std::string& series, const Words& values) {
    for (std::size_t minute = 0; minute < values.size(); ++minute) {
      if (values[minute] != "_")
        samples += fmt::format("{} {} {}\n", series, values[minute], new_year_seconds + 60 * minute + 30);
    }
  }

  void start(const std::string& flag = "--log.level=warn") {
    const Outcome made = run({programs["promtool"], "tsdb", "create-blocks-from", "openmetrics",
                              folder.write("samples", samples + "# EOF\n"), folder / "tsdb"});
    ASSERT_EQ(made.status, 0) << made.errors;
    server.emplace(Words{programs["prometheus"], "--config.file", folder.write("prometheus.yml", ""),
                         "--storage.tsdb.path", folder / "tsdb", "--storage.tsdb.retention.time=100y",
                         "--web.listen-address", fmt::format("127.0.0.1:{}", port), flag});
    ASSERT_TRUE(eventually([&] { return get(port, "/-/ready").status == 200; }));
  }

  std::map<std::string, std::string> programs;
  ScratchFolder folder;
  std::string samples;
  std::uint16_t port = free_port();
  std::string url = fmt::format("http://127.0.0.1:{}/", port);
  std::optional<Peer> server;
};

TEST_F(RealPrometheus, EachBinHoldsOnlyItsOwnSamples) {
  add(R"(load{src="a",dst="b & c"})", {"1", "_", "_", "4", "0"});
  add(R"(odd{src="a",dst="b"})", {"NaN", "+Inf", "-Inf", "-1", "5"});
  add(R"(moved{src="a",dst="b",pod="old"})", {"1", "2"});
  add(R"(moved{src="a",dst="b",pod="new"})", {"_", "_", "3"});
  add(R"(sent_total{src="a"})", {"0", "600", "1200", "1800", "2400"});
  ASSERT_NO_FATAL_FAILURE(start());

  const auto loads = ElementsAre("0 a,b & c,1", "3 a,b & c,4", "4 a,b & c,0");
  EXPECT_THAT(measured(complete(url, R"(load{dst=~"b & .+|}"} # a gauge)")), loads);
  EXPECT_THAT(measured(complete(url, "avg_over_time(load[$__interval])")), loads);
  EXPECT_THAT(measured(complete(url, "load" + std::string(10'000, ' '))), loads) << "too long for a URL";
  EXPECT_THAT(measured(complete(url, "moved")), ElementsAre("0 a,b,1", "1 a,b,2", "2 a,b,3"));
  const Outcome odd = complete(url, "odd");
  EXPECT_THAT(measured(odd), ElementsAre("4 a,b,5"));
  EXPECT_THAT(odd.errors, HasSubstr("are taken as missing"));
  EXPECT_THAT(measured(complete(url, "irate(sent_total[2m])", {"--origin-label", "src"})),
              ElementsAre("1 a,*,10", "2 a,*,10", "3 a,*,10", "4 a,*,10"));
}

TEST_F(RealPrometheus, AWrongQueryIsToldHowToMendIt) {
  add(R"(load{src="a",dst="b",port="1"})", {"30", "40"});
  add(R"(load{src="a",dst="b",port="2"})", {"1", "2"});
  add(R"(load{src="a"})", {"7"});
  add(R"(rtt_seconds{src="a",dst="b"})", {"0.5"});
  ASSERT_NO_FATAL_FAILURE(start());

  const auto refusal = [&](const std::string& query, const Words& more = both_labels) {
    const Outcome outcome = complete(url, query, more);
    EXPECT_EQ(outcome.status, 1) << query;
    return outcome.errors;
  };
  const auto as = [](const char* measure) {
    return Words{"--origin-label", "src", "--destination-label", "dst", "--measure", measure};
  };
  EXPECT_THAT(refusal("rtt_seconds", {"--origin-label", "source"}),
              HasSubstr(R"(no label "source", only "dst", "src")"));
  EXPECT_THAT(refusal("sum(load)"), HasSubstr("keep this one in by (...)"));
  EXPECT_THAT(refusal("lode"),
              HasSubstr("from 2024-01-01T00:00:00Z to 2024-01-01T00:05:00Z, the query gives no"));
  EXPECT_THAT(refusal("sum(load"), AllOf(HasSubstr("answered 400"), HasSubstr("parse error")));
  EXPECT_THAT(refusal("sum by (src, dst) (sent_total)"), HasSubstr("rate(sent_total[$__interval])"));
  EXPECT_THAT(refusal("load{port='1'}", as("loss")), HasSubstr("divide percentages by 100"));
  EXPECT_THAT(refusal("load", {"--origin-label", "src", "--measure", "latency"}), HasSubstr("needs both"));
  EXPECT_THAT(complete(url, "rtt_seconds", as("latency")).errors, HasSubstr("multiply it by 1000"));
  EXPECT_THAT(complete(url + "graph", "load").errors, HasSubstr("the URL that comes before /api/v1"));

  EXPECT_THAT(refusal("load"),
              AllOf(HasSubstr(R"(differ in the label "port")"), HasSubstr("sum by (src, dst)")));
  const Outcome mended = complete(url, "sum by (src, dst) (last_over_time(load[$__interval]))");
  EXPECT_THAT(measured(mended), ElementsAre("0 a,b,31", "1 a,b,42"));
  EXPECT_THAT(mended.errors, HasSubstr(R"(some series are left out: a series has no label "dst")"));
}

TEST_F(RealPrometheus, RequestsShrinkToItsLimitOnSamples) {
  for (const char* origin : {"a", "b", "c"})
    add(fmt::format(R"(load{{src="{}",dst="d"}})", origin), Words(100, "7"));
  ASSERT_NO_FATAL_FAILURE(start("--query.max-samples=50"));
  const Words command{"complete", "-o", "-", "--until", "2024-01-01T02:00:00Z", "--since", "2h"};
  EXPECT_EQ(measured(ask(command, url, "load", both_labels)).size(), 300U);
}

TEST(RealVictoriaMetrics, EachBinHoldsOnlyItsOwnSamples) {
  auto programs = find_peers({"victoria-metrics"});
  if (programs.empty()) return;
  const ScratchFolder folder;
  const std::uint16_t port = free_port();
  const std::string host = fmt::format("127.0.0.1:{}", port);
  const Peer server({programs["victoria-metrics"], "-httpListenAddr", host, "-storageDataPath", folder.path(),
                     "-retentionPeriod=1200"});
  std::string samples;
  for (const int minute : {0, 1, 4})
    samples += fmt::format("load{{src=\"a\",dst=\"b\"}} {} {}000\n", minute + 1,
                           new_year_seconds + 60L * minute + 30);
  ASSERT_TRUE(
      eventually([&] { return request(port, "POST", "/api/v1/import/prometheus", samples).status == 204; }));
  ASSERT_TRUE(eventually([&] {
    get(port, "/internal/force_flush");
    return complete("http://" + host, "load").status == 0;
  }));
  for (const char* query : {"load", "avg_over_time(load[$__interval])"})
    EXPECT_THAT(measured(complete("http://" + host, query)), ElementsAre("0 a,b,1", "1 a,b,2", "4 a,b,5"))
        << query;
  EXPECT_THAT(complete("http://" + host, "sum(load").errors, HasSubstr("unexpected token"));
}

TEST(PrometheusReplay, FindsAFlood) {
  const std::int64_t flood = new_year_seconds + std::int64_t{300} * flood_bin;
  const MockServer server([&](const std::string& request) { return traffic(request, flood, flood + 3600); });
  const Outcome outcome =
      ask({"replay", "--events", "-", "--bin", "5m", "--until", "2024-01-04", "--since", "3d"}, server.url(),
          "load", both_labels);
  ASSERT_EQ(lines_of(outcome.output).size(), 1U) << outcome.output << outcome.errors;
  const boost::json::value incident = boost::json::parse(outcome.output);
  EXPECT_EQ(incident.at("origin"), "a");
  EXPECT_EQ(incident.at("destination"), "b");
  EXPECT_EQ(incident.at("start"), "2024-01-03T00:00:00Z");
}

TEST(PrometheusReplay, AsksForEveryBinOnceWithinTheLimitOnPoints) {
  const MockServer server([](const std::string&) { return MockServer::Answer{.body = matrix("")}; });
  ask({"replay", "--until", "2024-01-31T00:00:42Z", "--since", "30d"}, server.url(), "load", both_labels);
  std::int64_t next = new_year_seconds + 60;
  for (const std::string& request : server.requests()) {
    EXPECT_EQ(parameter(request, "start"), next);
    EXPECT_LT((parameter(request, "end") - next) / 60, 11'000);
    EXPECT_EQ(parameter(request, "lookback_delta"), 60);
    next = parameter(request, "end") + 60;
  }
  EXPECT_EQ(next, new_year_seconds + 30 * 86'400 + 60);
}

TEST(PrometheusReplay, WaitsForABusyServer) {
  const MockServer server([count = 0](const std::string& request) mutable {
    if (++count == 1) return MockServer::Answer{.status = 429, .headers = "Retry-After: 2\r\n"};
    return count == 3 ? MockServer::Answer{.status = 503} : traffic(request);
  });
  const Outcome outcome = complete(server.url(), "load");
  EXPECT_EQ(measured(outcome).size(), 45U);
  EXPECT_THAT(outcome.errors,
              AllOf(HasSubstr("429; trying again in 2s"), HasSubstr("503; trying again in 1s")));
}

TEST(PrometheusReplay, APartialAnswerIsNoMeasurementOfADrop) {
  for (const auto& [note, count] :
       std::map<std::string, std::size_t>{{R"("warnings":["store is down"],)", 0},
                                          {R"("isPartial":true,)", 0},
                                          {R"("warnings":["PromQL info: x"],)", 1}}) {
    const std::string body = matrix(R"({"metric":{"src":"a","dst":"b"},"values":[[1704067260,"3"]]})", note);
    const MockServer server([&](const std::string&) { return MockServer::Answer{.body = body}; });
    EXPECT_EQ(measured(complete(server.url(), "load")).size(), count) << note;
  }
}

TEST(PrometheusReplay, RefusesWhatIsNotAnAnswer) {
  for (const std::string& body :
       {std::string("<html>"), matrix("[]"), matrix(R"({"metric":{},"values":[[1e300,"1"]]})"),
        matrix(R"({"metric":{},"values":[[1,"1x"]]})"), matrix("").substr(0, 40)}) {
    const MockServer server([&](const std::string&) { return MockServer::Answer{.body = body}; });
    const Outcome outcome = complete(server.url(), "load");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, HasSubstr("not as Prometheus's API does")) << body;
  }
}

TEST(PrometheusReplay, TakesNoBinFromTheServersFuture) {
  const MockServer server([](const std::string& request) {
    return MockServer::Answer{.body = traffic(request).body,
                              .headers = "Date: Mon, 01 Jan 2024 00:03:00 GMT\r\n"};
  });
  EXPECT_THAT(complete(server.url(), "load").errors, HasSubstr("clock says 2024-01-01T00:03:00Z"));
}

TEST(PrometheusReplay, SendsItsCredentialsAndRepeatsNone) {
  const MockServer server([](const std::string& request) { return MockServer::Answer{401, request}; });
  const ScratchFolder folder;
  const std::string secret = folder.write("secret", "hush\n");
  for (const auto& [flags, header] :
       std::map<Words, std::string>{{{"--token-file", secret}, "Authorization: Bearer hush\r"},
                                    {{"--user", "me", "--password-file", secret}, "Basic bWU6aHVzaA==\r"},
                                    {{"--header", "X-Scope-OrgID: hush"}, "X-Scope-OrgID: hush\r"}}) {
    Words more = flags;
    more.insert(more.end(), both_labels.begin(), both_labels.end());
    EXPECT_THAT(complete(server.url() + "/hush", "load", more).errors,
                AllOf(HasSubstr("401; check the token"), Not(HasSubstr("hush"))));
    EXPECT_THAT(server.requests().back(),
                AllOf(StartsWith("GET /hush/api/v1/query_range?"), HasSubstr(header)));
  }
  const Outcome outcome = complete(server.url(), "load", {"--header", "A: hush\r\nB: c"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.errors, AllOf(HasSubstr("--header must be"), Not(HasSubstr("hush"))));
}

std::string table_for(const MockServer& server, std::string_view more = "") {
  return fmt::format(
      "[[prometheus]]\nurl = '{}'\nquery = 'load'\norigin_label = 'src'\n"
      "destination_label = 'dst'\n{}\n",
      server.url(), more);
}

std::string metric_of(std::string_view name, const MockServer& server, int query = 1) {
  return fmt::format(R"(lacuna_prometheus_{}{{query="{}",server="{}"}})", name, query, server.host());
}

bool analyses_the_present(const Server& daemon) {
  return daemon.reaches("lacuna_last_bin_timestamp_seconds", now_seconds());
}

TEST(PrometheusConfiguration, IsChecked) {
  const MockServer server([](const std::string& request) { return traffic(request); });
  const ScratchFolder folder;
  const auto check = [&](std::string_view more) {
    return lacuna({"check-config", folder.write("lacuna.toml", table_for(server, more))});
  };
  EXPECT_EQ(check("measure = 'errors'\n[[measure]]\nname = 'errors'\nkind = 'ratio'").status, 0);
  EXPECT_THAT(check("measure = 'errors'").errors, HasSubstr("prometheus.measure must be"));
  EXPECT_THAT(check("headers = ['hush']").errors, AllOf(HasSubstr("Name: value"), Not(HasSubstr("hush"))));
  EXPECT_THAT(check("password_file = 'lacuna.toml'").errors, HasSubstr("holds one line"));
  EXPECT_THAT(check(fmt::format("[cluster]\nrole = 'analyser'\nbrokers = 'nats://{}'", server.host())).errors,
              HasSubstr("belongs on an edge"));
  EXPECT_THAT(server.requests(), IsEmpty());
}

TEST(PrometheusDaemon, BackfillsAcrossARestartAndNotifiesNobody) {
  const std::int64_t flood = (now_seconds() - 21'600) / 300 * 300;
  std::atomic<bool> is_whole = false;
  const MockServer server([&](const std::string& request) {
    if (!is_whole && parameter(request, "end") > flood) return MockServer::Answer{.status = 503};
    return traffic(request, flood, flood + 3600);
  });
  const MockServer webhook([](const std::string&) { return MockServer::Answer(); });
  Site site(fmt::format("window.length = '3d'\n{}[[notify.webhook]]\nurl = '{}'", table_for(server),
                        webhook.url()));
  ASSERT_TRUE(site.start().says("503; will keep trying"));
  ASSERT_EQ(site.daemon->stop(), 0);

  is_whole = true;
  const Server& daemon = site.start();
  ASSERT_TRUE(daemon.reaches("lacuna_last_bin_timestamp_seconds", now_seconds() - 600));
  ASSERT_EQ(site.incidents().size(), 1U);
  EXPECT_GE(site.measured_bins(), 3U * 288);
  EXPECT_THAT(daemon.errors(), Not(HasSubstr("incident 1")));
  EXPECT_THAT(webhook.requests(), IsEmpty());
  ASSERT_EQ(site.daemon->stop(), 0);
}

TEST(PrometheusDaemon, NotifiesOfAnIncidentThatOutlastsTheBackfill) {
  const std::int64_t flood = now_seconds() - 10;
  const MockServer server([&](const std::string& request) { return traffic(request, flood, flood + 3600); });
  const MockServer webhook([](const std::string&) { return MockServer::Answer(); });
  Site site(
      fmt::format("window.length = '4h'\n{}[[notify.webhook]]\nurl = '{}'", table_for(server), webhook.url()),
      "2s");
  site.start();
  ASSERT_TRUE(eventually([&] { return !webhook.requests().empty(); })) << site.daemon->errors();
  EXPECT_THAT(webhook.requests().front(), AllOf(HasSubstr("[firing]"), HasSubstr("a -> b")));
}

TEST(PrometheusDaemon, OtherInputsGoOnWhileItsServerIsDownAndItRejoinsThem) {
  std::atomic<bool> is_up = false;
  const MockServer server([&](const std::string& request) {
    return is_up ? traffic(request) : MockServer::Answer{.status = 503};
  });
  Site site("window.length = '1m'\n" + table_for(server, "patience = '0s'"), "1s");
  const Server& daemon = site.start();
  ASSERT_TRUE(eventually([&] {
    daemon.post("/api/v1/measurements",
                fmt::format("time,origin,destination,value\n{},x,y,1\n", now_seconds()));
    return daemon.metric("lacuna_bins_total") >= 2;
  }));
  is_up = true;
  ASSERT_TRUE(daemon.says("the server answers again"));
  ASSERT_TRUE(analyses_the_present(daemon));
  EXPECT_GE(site.measured_bins("x", "y"), 1U);
  EXPECT_GE(site.measured_bins("a", "b"), 1U);
  EXPECT_EQ(daemon.metric("lacuna_bins_dropped_total"), 0);
}

TEST(PrometheusDaemon, FetchesWhatItMissedWhileItOrItsServerWasDown) {
  std::atomic<bool> is_up = true;
  const MockServer server([&](const std::string& request) {
    return is_up ? traffic(request) : MockServer::Answer{.status = 503};
  });
  Site site("window.length = '5m'\n" + table_for(server, "patience = '0s'"), "1s");
  ASSERT_TRUE(site.start().says("the backfill is fetched"));
  ASSERT_EQ(site.daemon->stop(), 0);

  is_up = false;
  const Server& daemon = site.start();
  ASSERT_TRUE(eventually([&] { return daemon.metric(metric_of("up", server)) == 0; }));
  const std::size_t asked = server.requests().size();
  ASSERT_TRUE(eventually([&] { return server.requests().size() > asked; }));
  is_up = true;
  ASSERT_TRUE(analyses_the_present(daemon));
  EXPECT_EQ(daemon.metric(metric_of("up", server)), 1);
  const boost::json::array estimated =
      site.json("/api/v1/series?origin=a&destination=b").at("estimated").as_array();
  EXPECT_GT(estimated.size(), 300U);
  EXPECT_THAT(estimated, testing::Each(boost::json::value(0)));
  EXPECT_EQ(daemon.metric("lacuna_bins_dropped_total"), 0);
}

TEST(PrometheusDaemon, GoesOnWithoutAServerThatIsDownOrAQueryThatIsEmpty) {
  const MockServer well([](const std::string& request) { return traffic(request); });
  const MockServer down([](const std::string&) { return MockServer::Answer{.status = 502}; });
  const MockServer empty([](const std::string&) { return MockServer::Answer{.body = matrix("")}; });
  Site site(
      "window.length = '1m'\n" + table_for(well) + table_for(down, "patience = '1s'") + table_for(empty),
      "1s");
  const Server& daemon = site.start();
  ASSERT_TRUE(analyses_the_present(daemon));
  EXPECT_EQ(daemon.metric(metric_of("up", well)), 1);
  EXPECT_EQ(daemon.metric(metric_of("query_faulty", well)), 0);
  EXPECT_GE(daemon.metric(metric_of("values_total", well)), 9 * 60);
  EXPECT_EQ(daemon.metric(metric_of("up", down, 2)), 0);
  EXPECT_EQ(daemon.metric(metric_of("query_faulty", empty, 3)), 1);
  EXPECT_TRUE(daemon.says(fmt::format("query 3 at {}: the query gives no values", empty.host())));
}

TEST(PrometheusDaemon, AQueryThatIsMendedStillGetsItsBackfill) {
  const MockServer server([](const std::string& request) { return traffic(request); });
  const std::string window = "window.length = '1d'\n";
  Site site(fmt::format("{}[[prometheus]]\nurl = '{}'\nquery = 'load'\norigin_label = 'source'", window,
                        server.url()));
  ASSERT_TRUE(site.start().says(R"(no label "source")"));
  ASSERT_EQ(site.daemon->stop(), 0);
  site.configure(window + table_for(server));
  EXPECT_TRUE(site.start().reaches("lacuna_bins_total", 288));
}

}  // namespace
}  // namespace lacuna::test
