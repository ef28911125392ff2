#include <gmock/gmock.h>

#include <future>

#include "daemon/http_server.hpp"
#include "tests/support/client.hpp"
#include "tests/support/process.hpp"

namespace lacuna::daemon {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

Router echo_router(Access access = {}, bool on_loopback = true) {
  Router router(std::move(access), on_loopback);
  router.add("POST", "/echo",
             [](const Request& request, const Parameters&) { return Response{.body = request.body}; });
  router.add("GET", "/nodes/{name}", [](const Request&, const Parameters& parameters) {
    std::string body;
    for (const auto& [name, value] : parameters) body.append(name).append("=").append(value).append(";");
    return Response{.body = body};
  });
  router.add("GET", "/bad",
             [](const Request&, const Parameters&) -> Response { throw Error("a \"cause\""); });
  router.add_open("/alive", [](const Request&, const Parameters&) { return Response(); });
  return router;
}

TEST(Address, ReadsHostsAndPorts) {
  EXPECT_EQ(parse_address("192.0.2.1:2055"), (Address{"192.0.2.1", 2055}));
  EXPECT_EQ(parse_address(":80"), (Address{"0.0.0.0", 80}));
  EXPECT_EQ(parse_address("[::1]:9730")->text(), "[::1]:9730");
  EXPECT_TRUE(parse_address("[::1]:1")->is_loopback());
  EXPECT_TRUE(parse_address("localhost:1")->is_loopback());
  EXPECT_FALSE(parse_address("[::]:1")->is_loopback());
  for (const char* text : {"", "9730", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "::1:80", "router:80"}) {
    EXPECT_EQ(parse_address(text), std::nullopt) << text;
  }
}

TEST(Router, DecodesPathsAndQueries) {
  const Router router = echo_router();
  EXPECT_EQ(router.handle({"GET", "/nodes/a%2Fb?to=New+York&x=%3D"}).body, "name=a/b;to=New York;x==;");
  EXPECT_EQ(router.handle({"GET", "/nodes/a?to=%f"}).status, Status::bad_request);
  EXPECT_EQ(router.handle({"GET", "/nodes/a?to=Z%FCrich"}).status, Status::bad_request);
  EXPECT_EQ(router.handle({"GET", "/nodes/a/b"}).status, Status::not_found);
  EXPECT_EQ(router.handle({"GET", "/nodes"}).status, Status::not_found);
  EXPECT_EQ(router.handle({"GET", "/echo"}).status, Status::method_not_allowed);
  EXPECT_EQ(router.handle({"GET", "/bad"}).body, "{\"error\":\"a \\\"cause\\\"\"}\n");
}

TEST(Router, AsksForTheTokenToChangeAnything) {
  const Router router = echo_router({.token = "secret"});
  for (const char* guess : {"", "secret", "Bearer secre", "Bearer secrets", "Bearer secretBearer secret"}) {
    EXPECT_EQ(router.handle({.method = "POST", .target = "/echo", .authorization = guess}).status,
              Status::unauthorized);
  }
  EXPECT_EQ(router.handle({.method = "POST", .target = "/echo", .authorization = "Bearer secret"}).status,
            Status::ok);
  EXPECT_EQ(router.handle({"GET", "/nodes/a"}).status, Status::ok);
}

TEST(Router, CanAskForTheTokenToRead) {
  const Router router = echo_router({.token = "secret", .token_to_read = true});
  EXPECT_EQ(router.handle({"GET", "/nodes/a"}).status, Status::unauthorized);
  EXPECT_EQ(router.handle({"GET", "/alive"}).status, Status::ok);
}

TEST(Router, ChangesNothingOffLoopbackWithoutAToken) {
  const Router router = echo_router({}, false);
  EXPECT_EQ(router.handle({"POST", "/echo"}).status, Status::unauthorized);
  EXPECT_EQ(router.handle({"GET", "/nodes/a"}).status, Status::ok);
}

TEST(Router, RefusesChangesFromAnotherSitesPage) {
  const Router router = echo_router();
  EXPECT_EQ(router.handle({"POST", "/echo", "localhost:9730", "https://example.org"}).status,
            Status::forbidden);
  EXPECT_EQ(router.handle({"POST", "/echo", "example.org:9730", "http://example.org:9730"}).status,
            Status::forbidden);
  EXPECT_EQ(router.handle({"POST", "/echo", "localhost:9730", "http://localhost:9730"}).status, Status::ok);
}

struct Served {
  explicit Served(HttpLimits limits = {}, Router routes = echo_router())
      : router(std::move(routes)), server({"127.0.0.1", 0}, router, limits), port(server.address().port) {
    server.start();
  }

  Router router;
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
  const Served served({.idle = 500ms});
  const test::Connection stalled(served.port);
  stalled.send("POST /echo HTTP/1.1\r\nContent-Length: 10\r\n\r\nhalf");
  EXPECT_EQ(test::get(served.port, "/alive").status, 200);
  EXPECT_EQ(stalled.read_until_closed(), "");
}

TEST(HttpServer, BoundsItsConnections) {
  const Served served({.connections = 1});
  {
    const test::Connection holder(served.port);
    EXPECT_EQ(test::get(served.port, "/alive").status, 0);
  }
  EXPECT_TRUE(test::eventually([&] { return test::get(served.port, "/alive").status == 200; }));
}

TEST(HttpServer, ReadsWhileAChangeIsUnderWay) {
  std::promise<void> entered;
  std::promise<void> released;
  Router router = echo_router();
  router.add("POST", "/slow", [&](const Request&, const Parameters&) {
    entered.set_value();
    released.get_future().wait();
    return Response();
  });
  const Served served({}, router);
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
      [&] { HttpServer(served.server.address(), served.router); },
      testing::ThrowsMessage<Error>(HasSubstr(served.server.address().text() + ": Address already in use")));
}

}  // namespace
}  // namespace lacuna::daemon
