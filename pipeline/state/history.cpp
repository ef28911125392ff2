#include "pipeline/state/history.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <tuple>

#include "core/measure_registry.hpp"
#include "pipeline/state/database.hpp"
#include "pipeline/state/packing.hpp"

namespace lacuna::pipeline {
namespace {

// A row is a run of readings, each a 32-bit destination and then these floats, all little-endian.
constexpr std::array stored_figures{&Reading::observed, &Reading::expected, &Reading::low,
                                    &Reading::high,     &Reading::score,    &Reading::estimated_share};
constexpr std::size_t reading_bytes = sizeof(NodeId) + stored_figures.size() * sizeof(float);
static_assert(std::endian::native == std::endian::little);

void append_reading(std::string& row, const Reading& reading) {
  std::array<std::uint32_t, 1 + stored_figures.size()> words{
      static_cast<std::uint32_t>(reading.pair.destination)};
  for (std::size_t at = 0; at < stored_figures.size(); ++at)
    words[at + 1] = std::bit_cast<std::uint32_t>(reading.*stored_figures[at]);
  row.append(reinterpret_cast<const char*>(words.data()), reading_bytes);
}

Reading reading_at(std::string_view row, std::size_t index, NodeId origin) {
  std::array<std::uint32_t, 1 + stored_figures.size()> words{};
  std::memcpy(words.data(), row.data() + index * reading_bytes, reading_bytes);
  Reading reading{.pair = {origin, NodeId{words[0]}}};
  for (std::size_t at = 0; at < stored_figures.size(); ++at)
    reading.*stored_figures[at] = std::bit_cast<float>(words[at + 1]);
  return reading;
}

template <class Enum>
std::int64_t number(Enum value) {
  return static_cast<std::int64_t>(value);
}

std::optional<NodeId> find_node(const NodeNames& names, const std::string& name) {
  if (name == any_node_name) return any_node;
  const auto found = std::ranges::find(*names, name);
  if (found == names->end()) return std::nullopt;
  return static_cast<NodeId>(found - names->begin());
}

std::optional<Reading> read_one(Database& database, BinIndex bin, const std::string& measure, Pair pair) {
  Query rows = database.query("SELECT readings FROM readings WHERE bin = ? AND measure = ? AND origin = ?",
                              number(bin), std::string_view(measure), number(pair.origin));
  if (!rows.next()) return std::nullopt;
  const std::string_view row = rows.bytes(0);
  for (std::size_t index = 0; index < row.size() / reading_bytes; ++index) {
    if (const Reading reading = reading_at(row, index, pair.origin); reading.pair == pair) return reading;
  }
  return std::nullopt;
}

void add_up_totals(Measure measure, std::vector<Reading>& readings) {
  std::map<Pair, std::tuple<double, double, std::size_t>> sums;  // observed, estimated, and the pairs
  for (const Reading& reading : readings) {
    if (reading.pair.is_total()) continue;
    for (const Pair total : {out_of(reading.pair), into(reading.pair), whole_network}) {
      auto& [observed, estimated, pairs] = sums[total];
      ++pairs;
      observed += reading.observed;
      estimated += reading.observed * reading.estimated_share;
    }
  }
  for (Reading& reading : readings) {
    if (!reading.pair.is_total()) continue;
    const auto [observed, estimated, pairs] = sums[reading.pair];
    if (pairs == 0) continue;
    reading.observed = static_cast<float>(measure->total(observed, pairs));
    reading.estimated_share = observed > 0 ? static_cast<float>(estimated / observed) : 0;
  }
}

}  // namespace

void write_readings(Database& database, const BinReport& report) {
  database.run("REPLACE INTO reports VALUES (?, ?)", number(report.bin), Blob{pack(report.nodes)});
  database.run("DELETE FROM readings WHERE bin = ?", number(report.bin));
  std::string row;
  for (const MeasureReport& measure : report.measures) {
    const std::string form = stored_form(measure.measure);  // SQLite stores a code as a number
    std::vector<Reading> readings = measure.readings;
    std::ranges::sort(readings, {}, [](const Reading& reading) { return reading.pair.key(); });
    for (auto next = readings.begin(); next != readings.end(); row.clear()) {
      const NodeId origin = next->pair.origin;
      for (; next != readings.end() && next->pair.origin == origin; ++next) append_reading(row, *next);
      database.run("INSERT INTO readings VALUES (?, ?, ?, ?)", number(report.bin), std::string_view(form),
                   number(origin), Blob{row});
    }
  }
}

std::optional<BinReport> read_readings(Database& database, BinIndex bin) {
  Query names = database.query("SELECT nodes FROM reports WHERE bin = ?", number(bin));
  if (!names.next()) return std::nullopt;
  BinReport report{.bin = bin, .nodes = unpack_names(names.bytes(0))};
  Query rows = database.query(
      "SELECT measure, origin, readings FROM readings WHERE bin = ? ORDER BY measure, origin", number(bin));
  while (rows.next()) {
    const std::optional<Measure> measure = measure_stored_as(rows.bytes(0));
    if (!measure) throw DamageError("readings have an unknown measure");
    if (report.measures.empty() || report.measures.back().measure != measure)
      report.measures.push_back({*measure});
    const std::string_view row = rows.bytes(2);
    for (std::size_t index = 0; index < row.size() / reading_bytes; ++index) {
      report.measures.back().readings.push_back(reading_at(row, index, static_cast<NodeId>(rows.integer(1))));
    }
  }
  return report;
}

std::vector<SeriesPoint> read_series(Database& database, const SeriesName& name, BinRange range) {
  std::vector<SeriesPoint> points;
  const std::string measure = stored_form(name.measure);
  std::string packed_names;
  std::optional<Pair> pair;
  Query reports = database.query("SELECT bin, nodes FROM reports WHERE bin BETWEEN ? AND ? ORDER BY bin",
                                 number(range.first), number(range.last));
  while (reports.next()) {
    if (reports.bytes(1) != packed_names) {
      packed_names = reports.bytes(1);
      const NodeNames names = unpack_names(packed_names);
      const auto origin = find_node(names, name.origin);
      const auto destination = find_node(names, name.destination);
      pair = origin && destination ? std::optional(Pair{*origin, *destination}) : std::nullopt;
    }
    if (!pair) continue;
    const BinIndex bin{reports.integer(0)};
    if (const auto reading = read_one(database, bin, measure, *pair)) points.push_back({bin, *reading});
  }
  return points;
}

void replace_estimates(BinReport& report, const ClosedBin& bin) {
  NodeTable nodes;
  std::vector<NodeId> ours;  // by the bin's number for a node
  for (const std::string& name : *bin.nodes) nodes.intern(name);
  ours.assign(nodes.size(), any_node);
  for (std::size_t node = report.nodes->size(); node-- > 0;) {
    if (const auto theirs = nodes.find((*report.nodes)[node]))
      ours[index_of(*theirs)] = static_cast<NodeId>(node);
  }
  for (const Matrix& matrix : bin.matrices) {
    const auto measure = std::ranges::find(report.measures, matrix.measure, &MeasureReport::measure);
    if (measure == report.measures.end()) continue;
    std::vector<Reading>& readings = measure->readings;
    const auto take = [&](const Cell& cell) {
      const Pair pair = renumbered(cell.pair, ours);
      const bool is_known = (pair.origin == any_node) == (cell.pair.origin == any_node) &&
                            (pair.destination == any_node) == (cell.pair.destination == any_node);
      const auto reading = std::ranges::lower_bound(readings, pair, {}, &Reading::pair);
      if (cell.lower_bound || !is_known || reading == readings.end() || reading->pair != pair) return;
      reading->observed = static_cast<float>(cell.value);
      reading->estimated_share = 0;
    };
    std::ranges::for_each(matrix.cells, take);
    add_up_totals(matrix.measure, readings);
    for (const Cell& cell : matrix.cells) {
      if (cell.pair.is_total()) take(cell);
    }
  }
}

}  // namespace lacuna::pipeline
