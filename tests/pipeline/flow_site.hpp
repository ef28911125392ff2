// A collector, its coverage and routers to send to it, under a clock that the test moves.
#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingest/bin_clock.hpp"
#include "ingest/flows/collector.hpp"
#include "ingest/flows/coverage.hpp"
#include "ingest/mapping/mapping.hpp"
#include "pipeline/engine/engine.hpp"
#include "tests/ingest/packets.hpp"

namespace lacuna::test {

// The nodes a, b, c and d are 10.0.0.0/16 to 10.3.0.0/16.
inline flows::Options lettered_nodes(std::string_view letters = "abcd") {
  mapping::Rules rules;
  for (const char letter : letters) {
    rules.prefixes.push_back({{wire::Address::from_v4(0x0a00'0000 + ((letter - 'a') << 16U)), 112},
                              rules.node_named(std::string(1, letter))});
  }
  return {.mapping = std::make_shared<const mapping::Mapping>(std::move(rules))};
}

inline std::string host_in(char node) {
  return "10." + std::to_string(node - 'a') + ".0.1";
}

// A flow of the pair "ab", in packets of 1000 bytes.
inline Elements flow(std::string_view pair, double bytes, Timestamp first, Timestamp last,
                     const Elements& more = {}) {
  Elements rest{Element(1, std::llround(bytes), 8), Element(2, std::llround(std::ceil(bytes / 1000)), 8),
                Element(152, unix_ms(first), 8), Element(153, unix_ms(last), 8)};
  rest.insert(rest.end(), more.begin(), more.end());
  return between(host_in(pair[0]), host_in(pair[1]), rest);
}

inline Timestamp minute(double count) {
  return new_year + Duration(std::llround(count * 60'000));
}

// Sends IPFIX, and says in each record that it does not sample.
struct Router {
  std::string message(Timestamp now, std::vector<Elements> records) {
    Message message(10, {.sequence = sequence, .time = now + skew});
    sequence += records.size();
    if (records.empty()) return message.define(256, flow("ab", 0, now, now)).bytes();
    for (Elements& record : records) {
      if (rate > 0) record.emplace_back(34, rate);
    }
    return message.flows(256, records).bytes();
  }

  std::string address = "192.0.2.1";
  std::uint32_t rate = 1;  // 0: it says nothing of sampling
  Duration skew{0};
  std::uint32_t sequence = 0;
};

class Site : public ingest::Input {
 public:
  explicit Site(const flows::Options& options = lettered_nodes(), const flows::Timing& timing = {})
      : collector(timing, options),
        coverage(timing.grid, options.limits),
        grid_(timing.grid),
        clock_(timing, {this}) {}

  void deliver(std::string_view payload, Timestamp now, std::string_view source = "192.0.2.1") {
    keep(clock_.advance(now));
    collector.receive(datagram(payload, now, source));
  }
  void send(Router& router, Timestamp now, const std::vector<Elements>& records) {
    deliver(router.message(now, records), now, router.address);
  }
  void flush() { keep(clock_.flush()); }

  // Calls `each` at the end of every ten seconds, with their start.
  void run(int first_minute, int end_minute, const std::function<void(Timestamp from, Timestamp now)>& each) {
    constexpr std::chrono::seconds step(10);
    for (Timestamp from = minute(first_minute); from < minute(end_minute); from += step) {
      keep(clock_.advance(from + step));
      each(from, from + step);
    }
  }

  void keep(std::vector<ClosedBin> closed) {
    for (ClosedBin& bin : closed) {
      EXPECT_TRUE(bins.empty() || bins.back().index < bin.index);
      bins.push_back(std::move(bin));
    }
  }

  const ClosedBin& bin(int at) const {
    const auto found = std::ranges::find(bins, grid_.bin_of(minute(at)), &ClosedBin::index);
    if (found == bins.end()) throw std::runtime_error("no bin " + std::to_string(at));
    return *found;
  }

  static std::optional<Cell> cell_in(const ClosedBin& bin, std::string_view pair,
                                     Measure measure = Measure::bytes) {
    for (const Matrix& matrix : bin.matrices) {
      for (const Cell& cell : matrix.cells) {
        const auto name = std::string(name_of(bin.nodes, cell.pair.origin))
                              .append(name_of(bin.nodes, cell.pair.destination));
        if (matrix.measure == measure && name == pair) return cell;
      }
    }
    return std::nullopt;
  }

  // The bin's bytes: "6000", "at least 6000" or "missing".
  std::string bytes(int at, std::string_view pair = "ab") const {
    const auto cell = cell_in(bin(at), pair);
    if (!cell) return "missing";
    return (cell->lower_bound ? "at least " : "") +
           std::to_string(std::llround(cell->value * to_seconds(grid_.width)));
  }

  double total(std::string_view pair = "ab", Measure measure = Measure::bytes) const {
    double sum = 0;
    for (const ClosedBin& bin : bins) sum += cell_in(bin, pair, measure).value_or(Cell()).value;
    return sum * to_seconds(grid_.width);
  }

  std::vector<Incident> incidents() const {
    pipeline::Engine engine({grid_, {.threads = 1}, {}});
    std::map<std::uint64_t, Incident> found;
    for (const ClosedBin& bin : bins) {
      for (const auto& [change, incident] : engine.add(bin).events)
        found.insert_or_assign(incident.id, incident);
    }
    std::vector<Incident> all;
    all.reserve(found.size());
    for (const auto& [id, incident] : found) all.push_back(incident);
    return all;
  }

  // Each as "surge a>b at 300".
  std::vector<std::string> alarms() const {
    std::vector<std::string> lines;
    for (const Incident& incident : incidents()) {
      lines.push_back(std::string(name_of(incident.kind)) + " " + incident.origin + ">" +
                      incident.destination + " at " +
                      std::to_string((incident.fired - new_year) / std::chrono::minutes(1)));
    }
    return lines;
  }

  flows::Collector collector;
  flows::Coverage coverage;
  std::vector<ClosedBin> bins;

 private:
  ingest::Watermark watermark(Timestamp now) override { return collector.watermark(now); }
  std::optional<BinIndex> last_held_before(BinIndex limit) override {
    return collector.last_held_before(limit);
  }
  std::vector<ClosedBin> close_through(BinIndex last) override {
    std::vector<ClosedBin> closed;
    for (flows::SealedBin& bin : collector.close_through(last)) {
      closed.push_back(coverage.resolve(with_talkers(std::move(bin), grid_.width)));
    }
    return closed;
  }

  BinGrid grid_;
  ingest::BinClock clock_;
};

}  // namespace lacuna::test
