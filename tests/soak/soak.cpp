// Runs the daemon's inputs and analysis through a simulated year, and fails if memory, disk or a scrape
// grows.
//
//     lacuna-soak [DAYS [BIN [NODES]]]
//
// Each node has a router, which sends IPFIX over loopback, and a poller posts measurements of the same pairs.
// Each day brings a flood and a maintenance window, and one node and its router give way to new ones.
#include <fmt/format.h>
#include <malloc.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <numeric>
#include <random>
#include <thread>

#include "daemon/analysis/analyser_thread.hpp"
#include "daemon/inputs/flows/flow_input.hpp"
#include "daemon/inputs/inputs.hpp"
#include "daemon/wall_clock.hpp"
#include "ingest/mapping/mapping.hpp"
#include "tests/ingest/packets.hpp"
#include "tests/support/datagram.hpp"

namespace lacuna {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

constexpr int days_a_period = 30;
constexpr double allowed_growth = 1.1;

std::atomic<Timestamp> simulated_time = test::new_year;

// The node with this number is 10.x.y.0/24, and its router 127.x.y.1.
struct Node {
  std::string name() const { return fmt::format("node-{:05}", number); }
  std::uint32_t host() const { return 0x0a00'0001 + (number << 8U); }

  std::uint32_t number = 0;
  std::uint32_t sequence = 0;
};

// In bytes.
struct Footprint {
  static constexpr std::array names{"heap", "resident", "disk", "scrape"};
  std::array<double, names.size()> sizes{};
};

class Soak {
 public:
  Soak(Duration bin, std::uint32_t nodes, const fs::path& folder)
      : options_{.bin = bin,
                 .lateness = bin,
                 .backend = kernels::Backend::cpu,
                 .model = {.threads = 1},
                 .receiver = {{{"127.0.0.1", 0}}, 1, std::size_t{1} << 17U},
                 .state = {.directory = folder, .incident_history = 14 * 24h}} {
    while (nodes_.size() < nodes) nodes_.push_back({next_number_++});
    remap();
    analysis_.start(nullptr);
    inputs_.add_routes(routes_);
    inputs_.start();
    const std::string metrics = scrape();
    const std::string_view listener = "listener=\"127.0.0.1:";
    port_ = std::stoi(metrics.substr(metrics.find(listener) + listener.size(), 5));
  }

  // Returns the most that was used at noon or midnight.
  Footprint run_day(int day) {
    nodes_[day % nodes_.size()] = {next_number_++};
    remap();
    const Timestamp midnight = test::new_year + day * 24h;
    analysis_.command([&](pipeline::Analyser& analyser) {
      analyser.schedule({.node = any_node().name(), .from = midnight + 2h, .until = midnight + 3h});
    });
    const Timestamp flood_start = midnight + 4h + random_() % 16 * 1h;
    const std::pair flooded(any_node().number, any_node().number);

    Footprint most;
    while (simulated_time.load() < midnight + 24h) {
      const Timestamp now = simulated_time = simulated_time.load() + *options_.bin;
      report(now, now > flood_start && now <= flood_start + 2h ? std::optional(flooded) : std::nullopt);
      tick(now);
      if (now.time_since_epoch() % 12h == 0s) raise_to(most, footprint());
    }
    return most;
  }

  static void raise_to(Footprint& most, const Footprint& other) {
    std::ranges::transform(most.sizes, other.sizes, most.sizes.begin(), std::ranges::max);
  }

  std::uint64_t bins() const { return analysis_.results().view().bins; }
  std::uint64_t incidents() const {
    const auto raised = analysis_.results().view().incidents_raised;
    return std::accumulate(raised.begin(), raised.end(), std::uint64_t{0});
  }
  double binned_share() const { return inputs_.flows().health()->bytes.binned / sent_bytes_; }

 private:
  const Node& any_node() { return nodes_[random_() % nodes_.size()]; }

  void remap() {
    mapping::Rules rules;
    for (const Node& node : nodes_) {
      rules.prefixes.push_back(
          {{wire::Address::from_v4(node.host() - 1), 120}, rules.node_named(node.name())});
    }
    options_.flows.mapping = std::make_shared<const mapping::Mapping>(std::move(rules));
    inputs_.reconfigure(options_);
  }

  void report(Timestamp now, std::optional<std::pair<std::uint32_t, std::uint32_t>> flooded) {
    const Timestamp from = now - *options_.bin;
    const double cycle =
        1 + 0.3 * std::sin(2 * std::numbers::pi * to_seconds(now - test::new_year) / to_seconds(24h));
    std::string measurements = "time,origin,destination,value\n";
    for (Node& origin : nodes_) {
      std::vector<test::Elements> records;
      for (const Node& destination : nodes_) {
        const double rate = 1e6 * (1 + (origin.number + destination.number) % 3) * cycle * noise_(random_) *
                            (std::pair(origin.number, destination.number) == flooded ? 20 : 1);
        const auto bytes = static_cast<std::uint64_t>(rate * to_seconds(*options_.bin));
        records.push_back({{8, origin.host()},
                           {12, destination.host()},
                           {1, bytes, 8},
                           {2, bytes / 1000, 8},
                           {34, 1},
                           {152, test::unix_ms(from), 8},
                           {153, test::unix_ms(now), 8}});
        measurements +=
            fmt::format("{},{},{},{:.0f}\n", test::unix_ms(from), origin.name(), destination.name(), rate);
        sent_bytes_ += static_cast<double>(bytes);
      }
      test::send_datagram(
          port_, test::Message(10, {.sequence = origin.sequence, .time = now}).flows(256, records).bytes(),
          origin.number << 8U);
      origin.sequence += records.size();
      ++sent_datagrams_;
    }
    const auto answer =
        routes_.handle({.method = "POST", .target = "/api/v1/measurements", .body = measurements});
    if (answer.status != daemon::HttpStatus::ok) throw Error(answer.body);
  }

  // What the daemon's loop does, until it has caught up.
  void tick(Timestamp now) {
    const auto deadline = std::chrono::steady_clock::now() + 1min;
    do {
      if (std::chrono::steady_clock::now() > deadline) throw Error("a datagram was lost");
      std::this_thread::sleep_for(20us);
      inputs_.close_due_bins();
    } while (inputs_.flows().health()->datagrams.datagrams < sent_datagrams_);
    analysis_.command([](pipeline::Analyser&) {});
    inputs_.save();
    analysis_.scan_open_bins([&] { return inputs_.open_bins(); }, now);
    analysis_.check();
  }

  std::string scrape() const {
    daemon::Exposition metrics;
    analysis_.expose(metrics, simulated_time);
    inputs_.expose(metrics);
    return std::move(metrics).text();
  }

  // At rest: a refit that happens to be running holds scratch memory, and a flush waits for it.
  Footprint footprint() {
    analysis_.command([](pipeline::Analyser& analyser) { analyser.flush(); });
    const auto heap = mallinfo2();
    double pages = 0;
    double resident_pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> resident_pages;
    double disk = 0;
    for (const fs::directory_entry& file : fs::directory_iterator(*options_.state.directory))
      disk += file.file_size();
    // A sanitizer has a heap of its own, and holds on to what is freed.
    const double heap_bytes = heap.uordblks + heap.hblkhd;
    return {{heap_bytes, heap_bytes > 0 ? resident_pages * getpagesize() : 0, disk,
             static_cast<double>(scrape().size())}};
  }

  daemon::Options options_;
  daemon::AnalyserThread analysis_{options_, ""};
  daemon::Inputs inputs_{options_, analysis_};
  daemon::Routes routes_;
  std::vector<Node> nodes_;
  std::uint32_t next_number_ = 1;
  std::uint16_t port_ = 0;
  std::uint64_t sent_datagrams_ = 0;
  double sent_bytes_ = 0;
  std::mt19937 random_{1};
  std::lognormal_distribution<double> noise_{0, 0.05};
};

// The second period is the yardstick, since every retention is reached in the first.
bool stays_flat(int days, Duration bin, std::uint32_t nodes, const fs::path& folder) {
  Soak soak(bin, nodes, folder);
  fmt::print("{:>5} {:>7} {:>9} {:>9}   (MB, at most)\n", "day", "bins", "incidents",
             fmt::join(Footprint::names, " "));
  std::vector<Footprint> periods;
  for (int day = 0; day < days; ++day) {
    if (day % days_a_period == 0) periods.emplace_back();
    Soak::raise_to(periods.back(), soak.run_day(day));
    if ((day + 1) % days_a_period != 0 && day + 1 != days) continue;
    fmt::print("{:5} {:7} {:9}", day + 1, soak.bins(), soak.incidents());
    for (const double size : periods.back().sizes) fmt::print(" {:9.2f}", size / 1e6);
    fmt::print("\n");
    std::fflush(stdout);
  }
  if (soak.binned_share() < 0.99 || 2 * soak.incidents() < static_cast<std::uint64_t>(days)) {
    throw Error("the traffic or its floods did not get through, so the run shows nothing");
  }
  bool is_flat = true;
  for (std::size_t kind = 0; kind < Footprint::names.size(); ++kind) {
    if (periods.back().sizes.at(kind) <= allowed_growth * periods.at(1).sizes.at(kind)) continue;
    fmt::print("{} has grown\n", Footprint::names.at(kind));
    is_flat = false;
  }
  return is_flat;
}

}  // namespace

Timestamp daemon::wall_clock() {
  return simulated_time;
}

}  // namespace lacuna

int main(int argc, char** argv) {
  using namespace lacuna;
  int status = 1;
  std::error_code ignored;
  std::string folder = fs::temp_directory_path(ignored) / "lacuna-soak-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return status;
  try {
    spdlog::set_level(spdlog::level::err);
    const int days = argc > 1 ? std::stoi(argv[1]) : 365;
    const Duration bin = parse_duration(argc > 2 ? argv[2] : "15m").value_or(0s);
    const int nodes = argc > 3 ? std::stoi(argv[3]) : 8;
    if (days < 3 * days_a_period || bin < 1s || 1h % bin != 0s || nodes < 2 || nodes > 40) {
      throw Error("it takes 90 days or more, a bin that divides an hour, and 2 to 40 nodes");
    }
    status = stays_flat(days, bin, nodes, folder) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\nusage: lacuna-soak [DAYS [BIN [NODES]]]\n", error.what());
  }
  fs::remove_all(folder, ignored);
  return status;
}
