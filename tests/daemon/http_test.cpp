#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "daemon/http/server.hpp"
#include "tests/support/client.hpp"
#include "tests/support/process.hpp"

namespace lacuna::daemon {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

Routes echo_routes(Access access = {}, bool on_loopback = true) {
  Routes routes(std::move(access), on_loopback);
  routes.add("POST", "/echo",
             [](const Request& request, const Parameters&) { return Response{.body = request.body}; });
  routes.add("GET", "/nodes/{name}", [](const Request&, const Parameters& parameters) {
    std::string body;
    for (const auto& [name, value] : parameters) body.append(name).append("=").append(value).append(";");
    return Response{.body = body};
  });
  routes.add("GET", "/bad",
             [](const Request&, const Parameters&) -> Response { throw Error("a \"cause\""); });
  routes.add_open("/alive", [](const Request&, const Parameters&) { return Response(); });
  return routes;
}

TEST(Endpoint, ReadsHostsAndPorts) {
  EXPECT_EQ(parse_endpoint("192.0.2.1:2055"), (Endpoint{"192.0.2.1", 2055}));
  EXPECT_EQ(parse_endpoint(":80"), (Endpoint{"0.0.0.0", 80}));
  EXPECT_EQ(parse_endpoint("[::1]:9730")->text(), "[::1]:9730");
  EXPECT_TRUE(parse_endpoint("[::1]:1")->is_loopback());
  EXPECT_TRUE(parse_endpoint("localhost:1")->is_loopback());
  EXPECT_FALSE(parse_endpoint("[::]:1")->is_loopback());
  for (const char* text : {"", "9730", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "::1:80", "router:80"}) {
    EXPECT_EQ(parse_endpoint(text), std::nullopt) << text;
  }
}

TEST(Routes, DecodesPathsAndQueries) {
  const Routes routes = echo_routes();
  EXPECT_EQ(routes.handle({"GET", "/nodes/a%2Fb?to=New+York&x=%3D"}).body, "name=a/b;to=New York;x==;");
  EXPECT_EQ(routes.handle({"GET", "/nodes/a?to=%f"}).status, HttpStatus::bad_request);
  EXPECT_EQ(routes.handle({"GET", "/nodes/a?to=%%41"}).status, HttpStatus::bad_request);
  EXPECT_EQ(routes.handle({"GET", "/nodes/a?to=%2B%2541&empty"}).body, "empty=;name=a;to=+%41;");
  EXPECT_EQ(routes.handle({"GET", "/nodes/a?to=Z%FCrich"}).status, HttpStatus::bad_request);
  EXPECT_EQ(routes.handle({"GET", "/nodes/a/b"}).status, HttpStatus::not_found);
  EXPECT_EQ(routes.handle({"GET", "/nodes"}).status, HttpStatus::not_found);
  EXPECT_EQ(routes.handle({"GET", "/echo"}).status, HttpStatus::method_not_allowed);
  EXPECT_EQ(routes.handle({"GET", "/bad"}).body, "{\"error\":\"a \\\"cause\\\"\"}\n");
}

TEST(Routes, AsksForTheTokenToChangeAnything) {
  const Routes routes = echo_routes({.token = "secret"});
  for (const char* guess : {"", "secret", "Bearer secre", "Bearer secrets", "Bearer secretBearer secret"}) {
    EXPECT_EQ(routes.handle({.method = "POST", .target = "/echo", .authorization = guess}).status,
              HttpStatus::unauthorized);
  }
  EXPECT_EQ(routes.handle({.method = "POST", .target = "/echo", .authorization = "Bearer secret"}).status,
            HttpStatus::ok);
  EXPECT_EQ(routes.handle({"GET", "/nodes/a"}).status, HttpStatus::ok);
}

TEST(Routes, CanAskForTheTokenToRead) {
  const Routes routes = echo_routes({.token = "secret", .token_to_read = true});
  EXPECT_EQ(routes.handle({"GET", "/nodes/a"}).status, HttpStatus::unauthorized);
  EXPECT_EQ(routes.handle({"GET", "/alive"}).status, HttpStatus::ok);
}

TEST(Routes, ChangesNothingOffLoopbackWithoutAToken) {
  const Routes routes = echo_routes({}, false);
  EXPECT_EQ(routes.handle({"POST", "/echo"}).status, HttpStatus::unauthorized);
  EXPECT_EQ(routes.handle({"GET", "/nodes/a"}).status, HttpStatus::ok);
}

TEST(Routes, RefusesChangesFromAnotherSitesPage) {
  const Routes routes = echo_routes();
  EXPECT_EQ(routes.handle({"POST", "/echo", "localhost:9730", "https://example.org"}).status,
            HttpStatus::forbidden);
  EXPECT_EQ(routes.handle({"POST", "/echo", "example.org:9730", "http://example.org:9730"}).status,
            HttpStatus::forbidden);
  EXPECT_EQ(routes.handle({"POST", "/echo", "localhost:9730", "http://localhost:9730"}).status,
            HttpStatus::ok);
}

TEST(Routes, RefusesReadsUnderANameThatAnotherSiteMayOwn) {
  const Routes routes = echo_routes({.token = "secret", .hosts = {"lacuna.example.net"}});
  const auto status = [&](const char* host, const char* address = "127.0.0.1", const char* token = "") {
    return routes
        .handle({.method = "GET",
                 .target = "/nodes/a",
                 .host = host,
                 .authorization = token,
                 .listener = {address, 9730}})
        .status;
  };
  for (const char* host :
       {"example.org:9730", "EXAMPLE.org.:9730", "localhost.example.org:9730", "127.0.0.1.example.org:9730"})
    EXPECT_EQ(status(host), HttpStatus::forbidden) << host;
  for (const char* host :
       {"", "localhost:9730", "127.0.0.1:9730", "[::1]:9730", "192.0.2.1:9730", "collector:9730",
        "app.localhost:9730", "noc.internal:9730", "Lacuna.Example.net:9730"})
    EXPECT_EQ(status(host), HttpStatus::ok) << host;
  for (const char* of_a_proxy : {"example.org", "example.org:8443", "[::1]"})
    EXPECT_EQ(status(of_a_proxy), HttpStatus::ok) << of_a_proxy;
  EXPECT_EQ(status("example.org:9730", "0.0.0.0"), HttpStatus::ok);
  EXPECT_EQ(status("example.org:9730", "127.0.0.1", "Bearer secret"), HttpStatus::ok);
}

struct Served {
  explicit Served(HttpLimits limits = {}, Routes served = echo_routes())
      : routes(std::move(served)), server({"127.0.0.1", 0}, routes, limits), port(server.address().port) {
    server.start();
  }

  Routes routes;
  HttpServer server;
  std::uint16_t port;
};

TEST(HttpServer, TakesLargeAndChunkedBodies) {
  const Served served;
  const std::string body(3 << 20, 'x');
  EXPECT_EQ(test::request(served.port, "POST", "/echo", body, {"Expect: 100-continue"}).body, body);
  EXPECT_EQ(test::request(served.port, "POST", "/echo", body, {"Transfer-Encoding: chunked"}).body, body);
}

TEST(HttpServer, AnswersSeveralRequestsOnOneConnection) {
  const Served served;
  const test::Connection client(served.port);
  client.send("HEAD /nodes/first HTTP/1.1\r\n\r\nGET /nodes/second HTTP/1.1\r\nConnection: close\r\n\r\n");
  const std::string answers = client.read_until_closed();
  EXPECT_THAT(answers, testing::AllOf(HasSubstr("Content-Length: 11"), testing::Not(HasSubstr("first"))));
  EXPECT_THAT(answers, testing::EndsWith("name=second;"));
}

TEST(HttpServer, RefusesBodiesPastItsLimits) {
  const Served served({.body_bytes = 1000, .all_body_bytes = 500});
  const std::string large(1001, 'x');
  EXPECT_EQ(test::request(served.port, "POST", "/echo", large).status, 413);
  EXPECT_EQ(test::request(served.port, "POST", "/echo", std::string(501, 'x')).status, 503);
  EXPECT_EQ(test::request(served.port, "POST", "/echo", std::string(500, 'x')).status, 200);
}

TEST(HttpServer, RefusesWhatIsNotHttp) {
  const Served served;
  const test::Connection client(served.port);
  client.send("\x16\x03\x01 hello\r\n\r\n");
  EXPECT_THAT(client.read_until_closed(), StartsWith("HTTP/1.1 400"));
}

TEST(HttpServer, DropsAStalledClientAndServesOthers) {
  const Served served({.patience = 500ms});
  const test::Connection stalled(served.port);
  stalled.send("POST /echo HTTP/1.1\r\nContent-Length: 10\r\n\r\nhalf");
  EXPECT_EQ(test::get(served.port, "/alive").status, 200);
  EXPECT_EQ(stalled.read_until_closed(), "");
}

TEST(HttpServer, TellsAScrapeByNameFromABrowserThatImitatesOne) {
  const Served served;
  std::vector<std::string> headers{"Host: example.org:" + std::to_string(served.port)};
  EXPECT_EQ(test::request(served.port, "GET", "/nodes/a", "", headers).status, 403);
  EXPECT_EQ(test::request(served.port, "GET", "/alive", "", headers).status, 200);
  headers.emplace_back("X-Prometheus-Scrape-Timeout-Seconds: 10");
  EXPECT_EQ(test::request(served.port, "GET", "/nodes/a", "", headers).status, 200);
  headers.emplace_back("Connection: keep-alive");
  EXPECT_EQ(test::request(served.port, "GET", "/nodes/a", "", headers).status, 403);
}

TEST(HttpServer, GivesARequestADeadlineAsAWhole) {
  const Served served({.patience = 300ms});
  const test::Connection in_head(served.port);
  const test::Connection in_body(served.port);
  in_head.send("GET /alive HTTP/1.1\r\nName: ");
  in_body.send("POST /echo HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n");
  EXPECT_TRUE(test::eventually([&] {
    in_head.send("x");
    in_body.send("x");
    return served.server.drops().too_slow == 2;
  }));
}

TEST(HttpServer, LetsASteadyUploadTakeLonger) {
  const Served served({.patience = 2s, .least_bytes_per_second = 1});
  const test::Connection client(served.port);
  client.send("POST /echo HTTP/1.1\r\nConnection: close\r\nContent-Length: 25\r\n\r\n");
  for (int sent = 0; sent < 25; ++sent) {
    std::this_thread::sleep_for(100ms);
    client.send("x");
  }
  EXPECT_THAT(client.read_until_closed(), StartsWith("HTTP/1.1 200"));
}

TEST(HttpServer, ClosesItsSlowestConnectionToMakeRoom) {
  const Served served({.connections = 2});
  const test::Connection older(served.port);
  const test::Connection newer(served.port);
  EXPECT_EQ(test::get(served.port, "/alive").status, 200);
  EXPECT_EQ(served.server.drops().displaced, 1U);
  EXPECT_EQ(older.read_until_closed(), "");
  newer.send("GET /alive HTTP/1.1\r\nConnection: close\r\n\r\n");
  EXPECT_THAT(newer.read_until_closed(), StartsWith("HTTP/1.1 200"));
}

TEST(HttpServer, KeepsScrapesApartFromReadersAndSkipsThoseWhoLeft) {
  std::promise<void> release;
  std::atomic<int> entered = 0;
  Routes routes = echo_routes();
  routes.add_scrape([](const Request&, const Parameters&) { return Response(); });
  routes.add("GET", "/slow", [&, released = release.get_future().share()](const Request&, const Parameters&) {
    ++entered;
    released.wait();
    return Response();
  });
  const Served served({.waiting_reads = 10}, routes);
  std::list<test::Connection> readers;
  for (int reader = 0; reader < 11; ++reader)
    readers.emplace_back(served.port).send("GET /slow HTTP/1.1\r\n\r\n");
  EXPECT_TRUE(test::eventually([&] { return entered == 2 && served.server.drops().busy == 1; }));
  EXPECT_EQ(test::get(served.port, "/nodes/a").status, 503);
  EXPECT_EQ(test::get(served.port, "/metrics").status, 200);
  EXPECT_EQ(test::get(served.port, "/alive").status, 200);

  readers.clear();
  std::this_thread::sleep_for(1100ms);  // for a second, they may only have finished sending
  release.set_value();
  EXPECT_TRUE(test::eventually([&] { return served.server.drops().abandoned == 8; }));
  EXPECT_EQ(entered, 2);
}

TEST(HttpServer, BoundsTheAnswersThatNobodyReads) {
  constexpr std::size_t more_than_a_socket_holds = 64 << 20;
  Routes routes = echo_routes();
  routes.add("GET", "/large", [](const Request&, const Parameters&) {
    return Response{.body = std::string(more_than_a_socket_holds, 'x')};
  });
  const Served served({.all_answer_bytes = 1000}, routes);
  {
    const test::Connection deaf(served.port);
    deaf.send("GET /large HTTP/1.1\r\n\r\n");
    EXPECT_TRUE(test::eventually([&] { return test::get(served.port, "/nodes/a").status == 503; }));
    EXPECT_EQ(test::get(served.port, "/alive").status, 200);
  }
  EXPECT_TRUE(test::eventually([&] { return test::get(served.port, "/nodes/a").status == 200; }));
}

TEST(HttpServer, ReadsWhileAChangeIsUnderWay) {
  std::promise<void> entered;
  std::promise<void> released;
  Routes routes = echo_routes();
  routes.add("POST", "/slow", [&](const Request&, const Parameters&) {
    entered.set_value();
    released.get_future().wait();
    return Response();
  });
  const Served served({}, routes);
  auto slow =
      std::async(std::launch::async, [&] { return test::request(served.port, "POST", "/slow").status; });
  entered.get_future().wait();
  EXPECT_EQ(test::get(served.port, "/alive").status, 200);
  released.set_value();
  EXPECT_EQ(slow.get(), 200);
}

TEST(HttpServer, NamesAnAddressThatIsTaken) {
  const Served served;
  EXPECT_THAT(
      [&] { HttpServer(served.server.address(), served.routes); },
      testing::ThrowsMessage<Error>(HasSubstr(served.server.address().text() + ": Address already in use")));
}

}  // namespace
}  // namespace lacuna::daemon
