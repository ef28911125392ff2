#include "cli/recording_flags.hpp"

#include <spdlog/spdlog.h>
#include <CLI/CLI.hpp>

#include <filesystem>
#include <set>

#include "cli/duration_flag.hpp"
#include "cli/progress.hpp"
#include "cli/trace_flags.hpp"
#include "config/config.hpp"
#include "pipeline/backend.hpp"

namespace lacuna::cli {
namespace {

std::string choices(const auto& meanings) {
  std::string text;
  for (const auto& [name, meaning] : meanings) text += (text.empty() ? "" : "|") + name;
  return text;
}

}  // namespace

void RecordingFlags::declare(CLI::App& command) {
  command.add_option("input", inputs_, "Files or folders, read as one stream; - is standard input")
      ->type_name("INPUT")
      ->required();
  command.add_option("--config", config_, "A configuration file")->type_name("FILE");
  command.add_option("--backend", backend_, "Where the model is fitted; auto takes a GPU if there is one")
      ->option_text(choices(config::backend_names()))
      ->check(CLI::IsMember(config::backend_names()));
  command.add_option("--solver", solver_, "How the tensor is fitted")
      ->option_text(choices(config::solver_names()))
      ->check(CLI::IsMember(config::solver_names()));
  command.add_option("--rank", rank_, "The tensor's rank, 0 to turn it off; chosen from the data by default")
      ->type_name("N")
      ->check(CLI::Range(0, static_cast<int>(kernels::max_rank)).description(""));
  command.add_option("--threads", threads_, "CPU threads; every core by default")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  add_duration(command, "--bin", bin_, "The width of a bin, such as 5m; a trace's own by default");
  add_trace_flags(command, source_.trace);
  source_.hindsight = command.get_name() == "complete";
  if (command.get_name() == "replay") {
    command.add_option("--sensitivity", sensitivity_, "Above 1 raises more incidents, below 1 fewer")
        ->type_name("X")
        ->check(CLI::Range(0.1, 10.0).description(""));
  }
}

daemon::Options RecordingFlags::settings() const {
  daemon::Options settings = config_.empty() ? daemon::Options() : config::load(config_);
  if (!backend_.empty()) settings.backend = config::backend_names().at(backend_);
  if (!solver_.empty()) settings.model.method = config::solver_names().at(solver_);
  if (rank_) settings.model.rank = rank_;
  if (threads_) settings.model.threads = *threads_;
  if (sensitivity_) settings.alerts.sensitivity = *sensitivity_;
  if (bin_) settings.bin = bin_;
  settings.model.backend = pipeline::choose_backend(settings.backend);
  return settings;
}

std::unique_ptr<ingest::BinSource> RecordingFlags::open(const daemon::Options& settings) const {
  return open_recording(inputs_, settings, source_);
}

std::unique_ptr<ingest::BinSource> open_recording(const std::vector<std::string>& inputs,
                                                  const daemon::Options& settings,
                                                  ingest::SourceOptions options) {
  Progress progress("Reading");
  options.bin = settings.bin;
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
  if (!config_.empty()) taken.insert(identity(config_));
  for (const std::string& input : inputs_) {
    if (input != "-") taken.insert(identity(input));
  }
  for (const std::string& output : outputs) {
    if (output.empty() || output.starts_with("/dev/") || taken.insert(identity(output)).second) continue;
    throw CLI::ValidationError(output, "is named twice, and one use would overwrite the other");
  }
}

}  // namespace lacuna::cli
