// One request to the daemon's routes, with no socket: its method, target, host, origin and authorization on a
// line each, and then its body.
#include <spdlog/spdlog.h>

#include <memory>

#include "daemon/analysis/analyser_thread.hpp"
#include "daemon/api/control_api.hpp"
#include "daemon/api/read_api.hpp"
#include "daemon/inputs/inputs.hpp"
#include "daemon/page/page.hpp"
#include "pipeline/format/json_object.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/flood_trace.hpp"

namespace lacuna::fuzz {
namespace {

// It has a few bins and an open incident.
struct Daemon {
  Daemon() {
    add_read_api(routes, analysis.results(), analysis.store(), true);
    add_page(routes, analysis.results(), analysis.store());
    add_control_api(routes, inputs.flows(), analysis);
    add_health_api(routes, analysis);
    inputs.add_routes(routes);
    analysis.start(nullptr);
    routes.handle({.method = "POST",
                   .target = "/api/v1/measurements",
                   .body = test::flood_trace(test::flood_bin - 6, test::flood_bin + 2)});
    analysis.command([](pipeline::Analyser&) {});
  }

  daemon::Options options{.bin = std::chrono::minutes(5),
                          .lateness = {},
                          .backend = kernels::Backend::cpu,
                          .model = {.rank = 0},
                          .flows = {.exporters = {{wire::Address::from_v4(0xc000'0201), "edge"}}}};
  daemon::AnalyserThread analysis{options, ""};
  daemon::Inputs inputs{options, analysis};
  daemon::Routes routes;
  int changes = 0;
};

}  // namespace

void run(std::string_view input) {
  spdlog::set_level(spdlog::level::off);
  // A new one for each input would take a hundred times as long.
  static std::unique_ptr<Daemon> running;
  if (!running || running->changes == 50) running = std::make_unique<Daemon>();

  const auto line = [&] {
    std::string text(input.substr(0, input.find('\n')));
    input.remove_prefix(std::min(text.size() + 1, input.size()));
    return text;
  };
  const daemon::Request request{line(), line(), line(), line(), line(), std::string(input)};
  const daemon::Response response = running->routes.handle(request);
  require(response.status != daemon::HttpStatus::internal_error, "a bad request is not our failure");
  if (response.content_type == "application/json") {
    must_accept([&] { pipeline::JsonObject{response.body}; }, "an answer is JSON");
  }
  if (!request.only_reads() && response.status < daemon::HttpStatus::bad_request) ++running->changes;
}

}  // namespace lacuna::fuzz
