// The flags of each command, and the function that runs it. command_line.cpp fills in the flags.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/recording_flags.hpp"
#include "core/error.hpp"
#include "ingest/generator/generator.hpp"

namespace lacuna::cli {

// The flags do not make sense together. The program points to --help, and exits with status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct ServeFlags {
  std::string config;
  std::vector<std::string> primer;
  std::string primer_measure;
};
void serve(const ServeFlags& flags);

struct ReplayFlags {
  RecordingFlags recording;
  std::string events;
  std::string scores;
  std::string metrics;
  std::string report;
  std::optional<daemon::Endpoint> listen;
  std::optional<double> speed;

  std::vector<std::string> outputs() const { return {events, scores, metrics, report}; }
};
void replay(const ReplayFlags& flags);

struct CompleteFlags {
  RecordingFlags recording;
  std::string output;
  std::string suggest_probes;
};
void complete(const CompleteFlags& flags);

struct InspectFlags {
  std::vector<std::string> inputs;
  std::vector<daemon::Endpoint> addresses;
  Duration duration = std::chrono::minutes(1);
  std::string config;
  bool json = false;
  bool every_interface = false;
  bool suggests_config = false;
};
void inspect(const InspectFlags& flags);

struct GenerateFlags {
  ingest::GeneratorOptions options;
  std::string output = "-";
  std::string labels;
};
void generate(const GenerateFlags& flags);

void check_config(const std::string& file);

}  // namespace lacuna::cli
