// Times the path from datagram to closed bin, and plays the routers for bench/flows/loopback.py.
#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <array>
#include <cstdio>
#include <ctime>
#include <exception>
#include <span>
#include <thread>

#include "bench/flows/workload.hpp"
#include "core/error.hpp"
#include "ingest/flows/collector.hpp"
#include "ingest/flows/coverage.hpp"
#include "ingest/mapping/mapping.hpp"

namespace lacuna::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view usage = R"(usage: lacuna-flow-bench memory PROTOCOL NODES [PROTECTED_PREFIX...]
       lacuna-flow-bench prefixes NODES
       lacuna-flow-bench send PROTOCOL PORT RECORDS_A_SECOND SECONDS SENDER
PROTOCOL is netflow5, netflow9, ipfix or sflow. `send` sends to 127.0.0.1, and each SENDER, from 0 on, plays other routers.)";

wire::Protocol protocol_named(std::string_view name) {
  using enum wire::Protocol;
  for (const wire::Protocol protocol : {netflow5, netflow9, ipfix, sflow}) {
    if (name == name_of(protocol)) return protocol;
  }
  throw Error(std::string(usage));
}

void print_prefixes(const Workload& workload) {
  for (std::size_t index = 0; index < workload.prefixes().size(); ++index) {
    fmt::print("{},{}\n", to_string(workload.prefixes()[index]), workload.node_of(index));
  }
}

flows::Options options_for(const Workload& workload) {
  mapping::Rules rules;
  for (std::size_t index = 0; index < workload.prefixes().size(); ++index) {
    rules.prefixes.push_back({workload.prefixes()[index], rules.node_named(workload.node_of(index))});
  }
  return {.mapping = std::make_shared<const mapping::Mapping>(std::move(rules))};
}

// 24 million records in two minutes of made-up time, with 1-minute bins. Closing the bins is timed too.
void time_from_memory(wire::Protocol protocol, std::size_t nodes,
                      std::span<const std::string> protected_prefixes) {
  constexpr std::int64_t records_a_millisecond = 200;
  Workload workload(nodes);
  workload.prepare(protocol, 60s);
  flows::Options options = options_for(workload);
  flows::ProtectedPrefixes list;
  for (const std::string& text : protected_prefixes) {
    const std::optional<wire::Prefix> prefix = wire::parse_prefix(text);
    if (!prefix) throw Error(std::string(usage));
    list.prefixes.push_back(*prefix);
  }
  if (!list.prefixes.empty())
    options.protection = std::make_shared<const flows::Protection>(std::vector{list});
  const flows::Timing timing;
  flows::Collector collector(timing, options);
  flows::Coverage coverage(timing.grid, options.limits);

  const std::clock_t began = std::clock();
  std::int64_t records = 0;
  std::array<wire::Datagram, 64> batch;  // as the daemon takes them off a socket
  for (Timestamp now = test::new_year; now < test::new_year + 2min;
       now = test::new_year + Duration(records / records_a_millisecond)) {
    for (wire::Datagram& datagram : batch) {
      const Workload::Export& next = workload.next(now);
      datagram = {{reinterpret_cast<const std::uint8_t*>(next.bytes.data()), next.bytes.size()},
                  wire::Address::from_v4(0xc000'0201 + next.exporter),
                  50'000,
                  now};
      records += next.records;
    }
    collector.receive(batch);
  }
  std::size_t pairs = 0;
  for (flows::SealedBin& sealed : collector.flush()) {
    const ClosedBin bin = coverage.resolve(with_talkers(std::move(sealed), timing.grid.width));
    pairs = std::max(pairs, bin.matrices.at(0).cells.size());
  }
  const double seconds = static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC;

  const flows::Health health = collector.health();
  if (std::cmp_not_equal(health.records, records) ||
      health.bytes.binned < 0.999'999 * health.bytes.received) {
    throw Error("not every record reached a bin");
  }
  fmt::print(R"({{"protocol": "{}", "nodes": {}, "pairs": {}, "records_per_cpu_second": {:.0f}}})"
             "\n",
             name_of(protocol), nodes, pairs, records / seconds);
}

// Each exporter sends from an address of its own on the loopback network.
int connect_exporter(std::size_t exporter, std::uint16_t port) {
  const sockaddr_in from{AF_INET, 0, {htonl(INADDR_LOOPBACK + exporter)}};
  const sockaddr_in to{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const int sender = socket(AF_INET, SOCK_DGRAM, 0);
  if (bind(sender, reinterpret_cast<const sockaddr*>(&from), sizeof from) != 0 ||
      connect(sender, reinterpret_cast<const sockaddr*>(&to), sizeof to) != 0) {
    throw Error("cannot make a socket on the loopback network");
  }
  return sender;
}

void send_evenly(wire::Protocol protocol, std::uint16_t port, double rate, double seconds,
                 std::size_t sender) {
  Workload workload(1);
  workload.prepare(protocol, 500ms);
  std::vector<int> senders;
  senders.reserve(Workload::exporters);
  while (senders.size() < Workload::exporters)
    senders.push_back(connect_exporter(sender * Workload::exporters + senders.size(), port));
  const auto began = std::chrono::steady_clock::now();
  std::uint64_t records = 0;
  while (records < rate * seconds) {
    std::this_thread::sleep_until(began + std::chrono::duration<double>(records / rate));
    const Workload::Export& next =
        workload.next(std::chrono::floor<Duration>(std::chrono::system_clock::now()));
    if (send(senders[next.exporter], next.bytes.data(), next.bytes.size(), 0) < 0)
      throw Error("nothing is listening");
    records += next.records;
  }
  fmt::print(R"({{"records": {}, "seconds": {:.3f}}})"
             "\n",
             records, std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
}

void run(const std::vector<std::string>& words) {
  if (words.size() >= 3 && words[0] == "memory") {
    time_from_memory(protocol_named(words[1]), std::max(std::stoul(words[2]), 1UL),
                     std::span(words).subspan(3));
  } else if (words.size() == 2 && words[0] == "prefixes") {
    print_prefixes(Workload(std::max(std::stoul(words[1]), 1UL)));
  } else if (words.size() == 6 && words[0] == "send") {
    send_evenly(protocol_named(words[1]), std::stoi(words[2]), std::stod(words[3]), std::stod(words[4]),
                std::stoul(words[5]));
  } else {
    throw Error(std::string(usage));
  }
}

}  // namespace
}  // namespace lacuna::bench

int main(int argc, char** argv) {
  try {
    lacuna::bench::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
