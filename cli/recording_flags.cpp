#include "cli/recording_flags.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <thread>

#include "cli/commands.hpp"
#include "cli/progress.hpp"
#include "completion/workers.hpp"
#include "config/config.hpp"
#include "config/service_keys.hpp"
#include "core/measure_registry.hpp"
#include "daemon/inputs/prometheus/interface_names.hpp"
#include "daemon/inputs/prometheus/prometheus_source.hpp"
#include "daemon/wall_clock.hpp"
#include "pipeline/backend.hpp"

namespace lacuna::cli {
namespace {

// Empty if no file is named.
std::string secret_in(const std::string& file) {
  if (file.empty()) return "";
  const std::optional<std::string> secret = config::read_secret(file);
  if (!secret) throw InputError(file, "a token or a password needs " + std::string(config::secret_form));
  return *secret;
}

}  // namespace

std::unique_ptr<ingest::BinSource> PrometheusFlags::open(const daemon::Options& settings,
                                                         Measure measure) const {
  daemon::PrometheusOptions query = options;
  query.measure = measure;
  query.server.token = secret_in(token_file);
  query.server.password = secret_in(password_file);
  if (!std::ranges::all_of(query.server.headers, daemon::is_header))
    throw UsageError("--header must be " + std::string(daemon::header_form));
  daemon::check_query(query);
  // The samples of the bin that has only just ended may still be on their way.
  const auto [grid, lateness] = settings.timing();
  const Timestamp settled = daemon::wall_clock() - std::min(lateness, grid.width);
  const Timestamp end = std::min(until.value_or(settled), settled);
  return daemon::open_prometheus(query, grid, end - since, end);
}

daemon::Options RecordingFlags::settings() const {
  if (inputs.empty() && prometheus.options.server.url.empty())
    throw UsageError("input is required: name a recording, or give --prometheus");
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
  std::jthread starting;  // while a trace is read
  if (settings.model.backend == kernels::Backend::cuda && settings.model.rank != 0U)
    starting = std::jthread(kernels::start_gpu);
  if (inputs.empty()) return prometheus.open(settings, measure_of_flag(measure));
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
  options.trace.timezone = settings.model.timezone;
  options.flows = settings.flows;
  for (const daemon::InterfaceSource& source : settings.interface_sources)
    std::ranges::copy(daemon::fetch_interface_names(source, settings.flows.exporters),
                      std::back_inserter(options.flows.interfaces));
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
  for (const std::string& file : {config_file, prometheus.token_file, prometheus.password_file}) {
    if (!file.empty()) taken.insert(identity(file));
  }
  for (const std::string& input : inputs) {
    if (input != "-") taken.insert(identity(input));
  }
  for (const std::string& output : outputs) {
    if (output.empty() || output.starts_with("/dev/") || taken.insert(identity(output)).second) continue;
    throw UsageError(output + ": is named twice, and one use would overwrite the other");
  }
}

}  // namespace lacuna::cli
