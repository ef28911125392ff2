// What `replay` and `complete` share: their inputs, and the settings that override the configuration.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/options.hpp"
#include "ingest/source.hpp"

namespace lacuna::cli {

// Opens inputs under the settings, showing progress and logging warnings.
std::unique_ptr<ingest::BinSource> open_recording(const std::vector<std::string>& inputs,
                                                  const daemon::Options& settings,
                                                  ingest::SourceOptions options);

// What --measure names, which may be nothing. Call it once the configuration has been read.
Measure measure_of_flag(const std::string& name);

// A query that is read in place of files, if it has a URL.
struct PrometheusFlags {
  daemon::PrometheusOptions options;
  std::string token_file;
  std::string password_file;
  Duration since = std::chrono::days(7);
  std::optional<Timestamp> until;

  std::unique_ptr<ingest::BinSource> open(const daemon::Options& settings, Measure measure) const;
};

struct RecordingFlags {
  std::vector<std::string> inputs;
  PrometheusFlags prometheus;
  std::string config_file;
  std::string backend;
  std::string solver;
  std::string measure;
  std::optional<std::size_t> rank;
  std::optional<std::size_t> threads;
  std::optional<double> sensitivity;
  std::optional<Duration> bin;
  ingest::SourceOptions source;

  // Loads the configuration, applies the flags on top of it, and chooses the back end.
  daemon::Options settings() const;

  std::unique_ptr<ingest::BinSource> open(const daemon::Options& settings) const;

  // Refuses outputs that would overwrite an input or each other. Empty paths are ignored.
  void check_outputs(const std::vector<std::string>& outputs) const;
};

}  // namespace lacuna::cli
