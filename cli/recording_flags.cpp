#include "cli/recording_flags.hpp"

#include <spdlog/spdlog.h>

#include <filesystem>
#include <set>

#include "cli/commands.hpp"
#include "cli/progress.hpp"
#include "completion/workers.hpp"
#include "config/config.hpp"
#include "core/measure_registry.hpp"
#include "pipeline/backend.hpp"

namespace lacuna::cli {

daemon::Options RecordingFlags::settings() const {
  daemon::Options settings = config_file.empty() ? daemon::Options() : config::load(config_file);
  if (!backend.empty()) settings.backend = config::backend_names().at(backend);
  if (!solver.empty()) settings.model.method = config::solver_names().at(solver);
  if (rank) settings.model.rank = rank;
  if (threads) settings.model.threads = *threads;
  if (sensitivity) settings.alerts.sensitivity = *sensitivity;
  if (bin) settings.bin = bin;
  settings.model.backend = pipeline::choose_backend(settings.backend);
  return settings;
}

std::unique_ptr<ingest::BinSource> RecordingFlags::open(const daemon::Options& settings) const {
  ingest::SourceOptions options = source;
  options.trace.measure = measure_of_flag(measure);
  return open_recording(inputs, settings, options);
}

Measure measure_of_flag(const std::string& name) {
  const std::optional<Measure> measure = name.empty() ? Measure::value : parse_measure(name);
  if (!measure) throw UsageError("--measure: '" + name + "' is not " + measure_names());
  return *measure;
}

std::unique_ptr<ingest::BinSource> open_recording(const std::vector<std::string>& inputs,
                                                  const daemon::Options& settings,
                                                  ingest::SourceOptions options) {
  Progress progress("Reading");
  options.bin = settings.bin;
  options.trace.workers = completion::make_workers(settings.model.threads);
  options.flows = settings.flows;
  options.lateness = settings.lateness;
  options.on_reading = [&](double done) { progress.update(done); };
  options.on_warning = [](const std::string& warning) { spdlog::warn(warning); };
  return ingest::open_source(inputs, options);
}

void RecordingFlags::check_outputs(const std::vector<std::string>& outputs) const {
  const auto identity = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  std::set<std::filesystem::path> taken;
  if (!config_file.empty()) taken.insert(identity(config_file));
  for (const std::string& input : inputs) {
    if (input != "-") taken.insert(identity(input));
  }
  for (const std::string& output : outputs) {
    if (output.empty() || output.starts_with("/dev/") || taken.insert(identity(output)).second) continue;
    throw UsageError(output + ": is named twice, and one use would overwrite the other");
  }
}

}  // namespace lacuna::cli
