#pragma once

#include <boost/json/parse.hpp>

#include <memory>
#include <string>

#include "tests/cli/program.hpp"
#include "tests/fuzz/seed.hpp"

namespace lacuna::test {

// A configuration and a state directory, and the daemon that runs on them.
class Site {
 public:
  explicit Site(std::string_view more = "", std::string_view bin = "5m") { configure(more, bin); }

  // `more` holds further keys, each with its table's name.
  void configure(std::string_view more, std::string_view bin = "5m") const {
    folder.write(
        "lacuna.toml",
        seed_fuzzer("configuration",
                    fmt::format("listen.http = '127.0.0.1:0'\nstate.directory = 'state'\n"
                                "model.backend = 'cpu'\nwindow.bin = '{}'\nwindow.lateness = '0s'\n{}",
                                bin, more)));
  }

  std::vector<std::string> arguments() const { return {"serve", "--config", folder / "lacuna.toml"}; }

  // Kills the daemon first, if it runs.
  Server& start(const std::vector<std::string>& environment = {},
                const std::vector<std::string>& wrapper = {}) {
    daemon.reset();
    daemon = std::make_unique<Server>(arguments(), environment, wrapper);
    eventually([&] { return daemon->get("/readyz").status == 200; });
    return *daemon;
  }

  // Posts these bins of the flood trace, and waits until they are analysed.
  bool feed(int first_bin, int end_bin) const {
    const double last_start = 1'704'067'200 + 300.0 * (end_bin - 1);
    return daemon->post("/api/v1/measurements", flood_trace(first_bin, end_bin)).status == 200 &&
           daemon->reaches("lacuna_last_bin_timestamp_seconds", last_start);
  }

  boost::json::value json(const std::string& target) const {
    return boost::json::parse(daemon->get(target).body);
  }
  boost::json::array incidents() const { return json("/api/v1/incidents").at("incidents").as_array(); }

  // How many bins the pair was measured in, as far as the API shows.
  std::size_t measured_bins(const std::string& origin = "a", const std::string& destination = "b") const {
    const auto series = json(fmt::format("/api/v1/series?origin={}&destination={}", origin, destination));
    return std::ranges::count(series.at("estimated").as_array(), boost::json::value(0));
  }

  ScratchFolder folder;
  std::unique_ptr<Server> daemon;
};

}  // namespace lacuna::test
