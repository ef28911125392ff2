// Past readings, laid out so that both one bin's matrix and one pair's series are quick to fetch.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/report.hpp"

namespace lacuna::pipeline {

class Database;

// A pair or, with "*" at an end, a total.
struct SeriesName {
  Measure measure = Measure::value;
  std::string origin;
  std::string destination;
  std::map<std::string, std::string> new_names;  // of renamed nodes, by their former ones

  auto operator<=>(const SeriesName&) const = default;
};

struct SeriesPoint {
  BinIndex bin{};
  Reading reading;  // its node ids mean nothing here
};

// Both ends are included.
struct BinRange {
  BinIndex first{};
  BinIndex last{};
};

void write_readings(Database& database, const BinReport& report);

// The bin's nodes and readings, ascending by pair; no model status and no incidents.
std::optional<BinReport> read_readings(Database& database, BinIndex bin);

std::vector<SeriesPoint> read_series(Database& database, const SeriesName& name, BinRange range);

// Puts a bin's measured values in place of what a report from read_readings observed, and corrects its
// totals. Forecasts and scores stand.
void replace_estimates(BinReport& report, const ClosedBin& bin);

}  // namespace lacuna::pipeline
