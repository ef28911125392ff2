// What `replay` and `complete` share: their inputs, and the settings that override the configuration.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "daemon/options.hpp"
#include "ingest/source.hpp"

namespace lacuna::cli {

// Opens inputs under the settings, showing progress and logging warnings.
std::unique_ptr<ingest::BinSource> open_recording(const std::vector<std::string>& inputs,
                                                  const daemon::Options& settings,
                                                  ingest::SourceOptions options);

class RecordingFlags {
 public:
  void declare(CLI::App& command);

  // The configuration with the flags laid over it, and the back end settled.
  daemon::Options settings() const;

  std::unique_ptr<ingest::BinSource> open(const daemon::Options& settings) const;

  // Refuses outputs that would overwrite an input or each other. Empty paths are ignored.
  void check_outputs(const std::vector<std::string>& outputs) const;

 private:
  std::vector<std::string> inputs_;
  std::string config_;
  std::string backend_;
  std::string solver_;
  std::optional<std::size_t> rank_;
  std::optional<std::size_t> threads_;
  std::optional<double> sensitivity_;
  std::optional<Duration> bin_;
  ingest::SourceOptions source_;
};

}  // namespace lacuna::cli
