#include <fmt/compile.h>
#include <fmt/format.h>

#include <memory>
#include <optional>
#include <string>

#include "cli/commands.hpp"
#include "cli/output_file.hpp"
#include "cli/read_ahead.hpp"
#include "cli/shown_source.hpp"
#include "core/error.hpp"
#include "ingest/generator/generator.hpp"
#include "ingest/generator/mesh_generator.hpp"

namespace lacuna::cli {
namespace {

template <typename Generator>
std::unique_ptr<Generator> make_generator(const ingest::GeneratorOptions& options) {
  try {
    return std::make_unique<Generator>(options);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

void write_trace(ingest::BinSource& generator, Measure measure, OutputFile& file) {
  const bool has_samples = measure->kind == MeasureKind::ratio;
  const std::string named = measure == Measure::value ? "" : "," + std::string(measure->name);
  file.write(fmt::format("time,origin,destination,value{}{}\n", named.empty() ? "" : ",measure",
                         has_samples ? ",samples" : ""));
  fmt::memory_buffer text;
  while (const auto bin = generator.next()) {
    const std::string time = format_time(generator.grid().start_of(bin->index));
    text.clear();
    for (const Matrix& matrix : bin->matrices) {
      for (const Cell& cell : matrix.cells) {
        fmt::format_to(fmt::appender(text), FMT_COMPILE("{},{},{},{}{}"), time,
                       name_of(bin->nodes, cell.pair.origin), name_of(bin->nodes, cell.pair.destination),
                       cell.value, named);
        if (has_samples) fmt::format_to(fmt::appender(text), ",{:.0f}", 1 / cell.quantum);
        text.push_back('\n');
      }
    }
    file.write({text.data(), text.size()});
  }
}

template <typename Generator>
void write_files(const GenerateFlags& flags) {
  auto generator = make_generator<Generator>(flags.options);
  OutputFile trace(flags.output);
  std::optional<OutputFile> labels;
  if (!flags.labels.empty()) {
    labels.emplace(flags.labels);
    for (const auto& incident : generator->incidents()) labels->write(to_json(incident) + '\n');
    labels->flush();
  }
  ShownSource bins("Generating", std::make_unique<ReadAhead>(std::move(generator)));
  write_trace(bins, flags.options.measure, trace);
  trace.commit();
  if (labels) labels->commit();
}

}  // namespace

void generate(const GenerateFlags& flags) {
  if (flags.labels == flags.output) throw UsageError("--labels and --output must differ");
  if (flags.options.measure != Measure::value) {
    write_files<ingest::MeshGenerator>(flags);
    return;
  }
  if (flags.options.probed != 1)
    throw UsageError("--probed needs a mesh: add --measure latency or --measure loss");
  write_files<ingest::Generator>(flags);
}

}  // namespace lacuna::cli
