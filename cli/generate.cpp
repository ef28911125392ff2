#include <fmt/compile.h>
#include <fmt/format.h>

#include <optional>
#include <string>

#include "cli/commands.hpp"
#include "cli/output_file.hpp"
#include "cli/progress.hpp"
#include "core/error.hpp"
#include "ingest/generator/generator.hpp"

namespace lacuna::cli {
namespace {

ingest::Generator make_generator(const ingest::GeneratorOptions& options) {
  try {
    return ingest::Generator(options);
  } catch (const Error& error) {
    throw UsageError(error.what());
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

}  // namespace

void generate(const GenerateFlags& flags) {
  if (flags.labels == flags.output) throw UsageError("--labels and --output must differ");
  ingest::Generator generator = make_generator(flags.options);
  OutputFile trace(flags.output);
  std::optional<OutputFile> labels;
  if (!flags.labels.empty()) {
    labels.emplace(flags.labels);
    for (const auto& incident : generator.incidents()) labels->write(to_json(incident) + '\n');
    labels->flush();
  }
  write_trace(generator, trace);
  trace.commit();
  if (labels) labels->commit();
}

}  // namespace lacuna::cli
