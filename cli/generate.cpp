#include <fmt/compile.h>
#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <memory>
#include <optional>
#include <string>

#include "cli/commands.hpp"
#include "cli/duration_flag.hpp"
#include "cli/output_file.hpp"
#include "cli/progress.hpp"
#include "cli/trace_flags.hpp"
#include "core/error.hpp"
#include "ingest/generator/generator.hpp"

namespace lacuna::cli {
namespace {

struct Arguments {
  ingest::GeneratorOptions options;
  std::string output = "-";
  std::string labels;
};

ingest::Generator make_generator(const ingest::GeneratorOptions& options) {
  try {
    return ingest::Generator(options);
  } catch (const Error& error) {
    throw CLI::ValidationError(error.what());
  }
}

void write_trace(ingest::Generator& generator, OutputFile& file) {
  Progress progress("generating");
  file.write("time,origin,destination,value\n");
  fmt::memory_buffer text;
  while (const auto bin = generator.next()) {
    const std::string time = format_time(generator.grid().start_of(bin->index));
    text.clear();
    for (const Matrix& matrix : bin->matrices) {
      for (const Cell& cell : matrix.cells) {
        fmt::format_to(fmt::appender(text), FMT_COMPILE("{},{},{},{}\n"), time,
                       name_of(bin->nodes, cell.pair.origin), name_of(bin->nodes, cell.pair.destination),
                       cell.value);
      }
    }
    file.write({text.data(), text.size()});
    progress.update(generator.progress());
  }
}

void generate(const Arguments& arguments) {
  if (arguments.labels == arguments.output) throw CLI::ValidationError("--labels and --output must differ");
  ingest::Generator generator = make_generator(arguments.options);
  OutputFile trace(arguments.output);
  std::optional<OutputFile> labels;
  if (!arguments.labels.empty()) {
    labels.emplace(arguments.labels);
    for (const auto& incident : generator.incidents()) labels->write(to_json(incident) + '\n');
    labels->flush();
  }
  write_trace(generator, trace);
  trace.commit();
  if (labels) labels->commit();
}

}  // namespace

void add_generate(CLI::App& app) {
  const auto arguments = std::make_shared<Arguments>();
  ingest::GeneratorOptions& options = arguments->options;
  CLI::App& command = *app.add_subcommand("generate", "Make a believable trace, with planted incidents");
  command
      .add_option("-o,--output", arguments->output,
                  "Where the trace goes, as CSV in bytes a second [standard output]")
      ->type_name("FILE");
  command.add_option("--labels", arguments->labels, "Where the planted incidents go, as JSON Lines")
      ->type_name("FILE");
  const auto add_number = [&](const char* name, auto& target, const char* help) {
    command.add_option(name, target, help)->capture_default_str();
  };
  add_number("--nodes", options.nodes, "How many nodes");
  add_number("--partners", options.partners, "How many destinations the average origin sends to");
  add_time(command, "--start", options.start, "The time of the first bin")
      ->default_str(format_time(options.start));
  add_duration(command, "--duration", options.duration, "How long the trace is")
      ->default_str(format_duration(options.duration));
  add_duration(command, "--bin", options.bin, "How wide a bin is")->default_str(format_duration(options.bin));
  add_number("--seed", options.seed, "The same seed and flags give the same trace");
  add_number("--noise", options.noise, "1 is as noisy as the Abilene backbone, 0 is not at all");
  add_number("--gaps", options.gaps, "The share of values that is missing");
  add_number("--sampling", options.sampling, "Count one packet in this many");
  add_number("--incidents-per-day", options.incidents_per_day,
             "How many to plant a day, after the calm; 0 for none");
  add_duration(command, "--calm", options.calm,
               "The time before the first incident [half the duration, 7d at most]");
  command.callback([arguments] { generate(*arguments); });
}

}  // namespace lacuna::cli
