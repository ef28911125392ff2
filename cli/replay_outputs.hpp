#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "cli/output_file.hpp"
#include "cli/pair_rows.hpp"
#include "pipeline/report.hpp"

namespace lacuna::cli {

// Rows of `--scores`.
class ScoreWriter {
 public:
  // Nearly all scores are below this, and none of those is of interest.
  static constexpr float least_written = 1;

  ScoreWriter(OutputFile& file, BinGrid grid) : file_(file), grid_(grid) {}

  void add(const pipeline::BinReport& report);
  void finish();

 private:
  void write_header(bool with_measure);

  OutputFile& file_;
  BinGrid grid_;
  PairRows rows_;
  std::optional<bool> with_measure_;  // known once the header is written
};

// The last state of every incident, in the order in which they fired.
using Incidents = std::map<std::uint64_t, Incident>;

void write_events(OutputFile& file, const Incidents& incidents);

// A table for a person to read.
std::string incident_table(const Incidents& incidents);

}  // namespace lacuna::cli
