// The smallest cluster: one real broker, and sites that are configured to use it.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <optional>

#include "pipeline/state/store.hpp"
#include "tests/cli/site.hpp"

namespace lacuna::test {

// Every cell of the window that the daemon has stored, read from a copy of its state. A cell's key is its
// bin, its measure and its nodes' names, so its own node numbers are left out.
inline std::map<std::string, Cell> stored_cells(const Site& site) {
  const ScratchFolder copy;
  std::filesystem::copy(site.folder / "state", copy.path());
  std::map<std::string, Cell> named;
  for (const ClosedBin& bin :
       pipeline::Store({.directory = copy.path()}, {}).bins({BinIndex{0}, BinIndex{INT32_MAX}})) {
    for (const auto& [measure, cells] : bin.matrices) {
      for (Cell cell : cells) {
        const Pair pair = std::exchange(cell.pair, {});
        named[fmt::format("{} {} {} {}", bin.index - BinIndex{0}, name_of(measure),
                          name_of(bin.nodes, pair.origin), name_of(bin.nodes, pair.destination))] = cell;
      }
    }
  }
  return named;
}

class OneBroker : public testing::Test {
 protected:
  static constexpr std::int64_t first_second = 1'704'067'200;

  void SetUp() override {
    programs_ = find_peers({"nats-server"});
    if (!programs_.empty()) start_broker();
  }

  void start_broker(std::vector<std::string> arguments = {}) {
    arguments.insert(arguments.begin(),
                     {programs_["nats-server"], "--addr", "127.0.0.1", "--port", std::to_string(port),
                      "--jetstream", "--store_dir", folder / "broker"});
    broker.emplace(arguments);
    ASSERT_TRUE(broker->says("Server is ready"));
  }

  // `role` is "edge" or "analyser". It reaches the broker at `by_port`.
  static void join(Site& site, std::string_view role, std::uint16_t by_port, std::string_view more = "") {
    site.configure(fmt::format("cluster = {{role = '{}', name = 'west', patience = '0s', brokers = "
                               "'nats://127.0.0.1:{}'}}\n{}",
                               role, by_port, more),
                   "1m");
    site.start();
  }

  static bool has_analysed(const Site& site, int minutes) {
    return site.daemon->reaches("lacuna_last_bin_timestamp_seconds", first_second + 60 * (minutes - 1));
  }

  ScratchFolder folder;
  std::uint16_t port = free_port();
  std::optional<Peer> broker;
  Site edge;
  Site analyser;

 private:
  std::map<std::string, std::string> programs_;
};

}  // namespace lacuna::test
