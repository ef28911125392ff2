#include "pipeline/state/history.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/measure_registry.hpp"
#include "pipeline/state/database.hpp"
#include "pipeline/state/packing.hpp"
#include "pipeline/state/reading_rows.hpp"

namespace lacuna::pipeline {
namespace {

// A row ends with the origin that takes it past this many readings.
constexpr std::ptrdiff_t readings_per_row = 3000;

template <class Enum>
std::int64_t number(Enum value) {
  return static_cast<std::int64_t>(value);
}

std::optional<NodeId> find_node(const NodeNames& names, const std::string& name, const SeriesName& series) {
  if (name == any_node_name) return any_node;
  auto found = std::ranges::find(*names, name);
  for (const auto& [former, present] : series.new_names) {
    if (found == names->end() && present == name) found = std::ranges::find(*names, former);
  }
  if (found == names->end()) return std::nullopt;
  return static_cast<NodeId>(found - names->begin());
}

std::optional<Reading> read_one(Database& database, BinIndex bin, const std::string& measure, Pair pair) {
  Query rows = database.query(
      "SELECT origin, readings FROM readings WHERE bin = ?1 AND measure = ?2 AND origin = ?3 UNION ALL "
      "SELECT * FROM ("
      "SELECT origin, readings FROM readings WHERE bin = ?1 AND measure = ?2 AND origin >= ?4 ORDER BY "
      "origin LIMIT 1)",
      number(bin), std::string_view(measure), number(pair.origin), packed_row_number(pair.origin));
  if (!rows.next()) return std::nullopt;
  const std::vector<Reading> readings = unpack_readings(rows.integer(0), rows.bytes(1));
  const auto found = std::ranges::lower_bound(readings, pair, {}, &Reading::pair);
  return found != readings.end() && found->pair == pair ? std::optional(*found) : std::nullopt;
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
  for (const MeasureReport& measure : report.measures) {
    const std::string form = stored_form(measure.measure);  // SQLite stores a code as a number
    std::vector<Reading> readings = measure.readings;
    std::erase_if(readings, [](const Reading& reading) { return reading.is_idle; });
    // All but the totals, which come last, are in order already.
    const auto key = [](const Reading& reading) { return reading.pair.key(); };
    const auto unsorted = std::ranges::is_sorted_until(readings, {}, key);
    std::ranges::sort(unsorted, readings.end(), {}, key);
    std::ranges::inplace_merge(readings, unsorted, {}, key);
    for (auto first = readings.begin(); first != readings.end();) {
      const NodeId last_origin = first[std::min(readings_per_row, readings.end() - first) - 1].pair.origin;
      const auto end = std::find_if(first, readings.end(),
                                    [&](const Reading& next) { return next.pair.origin > last_origin; });
      database.run("INSERT INTO readings VALUES (?, ?, ?, ?)", number(report.bin), std::string_view(form),
                   packed_row_number(last_origin), Blob{pack_readings({first, end})});
      first = end;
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
    for (const Reading& reading : unpack_readings(rows.integer(1), rows.bytes(2))) {
      for (const NodeId node : {reading.pair.origin, reading.pair.destination}) {
        if (node != any_node && index_of(node) >= report.nodes->size())
          throw DamageError("a reading has no node");
      }
      report.measures.back().readings.push_back(reading);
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
      const auto origin = find_node(names, name.origin, name);
      const auto destination = find_node(names, name.destination, name);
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
    std::vector<Reading> woken;  // pairs that were idle, and so have no reading
    const auto take = [&](const Cell& cell) {
      const std::optional<Pair> pair = renumbered_if_known(cell.pair, ours);
      if (cell.lower_bound || !pair) return;
      const auto reading = std::ranges::lower_bound(readings, *pair, {}, &Reading::pair);
      if (reading != readings.end() && reading->pair == pair) {
        reading->observed = static_cast<float>(cell.value);
        reading->estimated_share = 0;
      } else if (cell.value > 0 && !pair->is_total()) {
        woken.push_back({*pair, static_cast<float>(cell.value)});
      }
    };
    std::ranges::for_each(matrix.cells, take);
    readings.insert(readings.end(), woken.begin(), woken.end());
    std::ranges::sort(readings, {}, &Reading::pair);
    add_up_totals(matrix.measure, readings);
    for (const Cell& cell : matrix.cells) {
      if (cell.pair.is_total()) take(cell);
    }
  }
}

}  // namespace lacuna::pipeline
