#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "cli/commands.hpp"
#include "cli/filled_writer.hpp"
#include "cli/output_file.hpp"
#include "cli/progress.hpp"
#include "cli/recording_flags.hpp"
#include "cli/shown_source.hpp"
#include "completion/fill/fill.hpp"
#include "completion/workers.hpp"
#include "core/csv.hpp"

namespace lacuna::cli {
namespace {

std::vector<ClosedBin> read_all(ingest::BinSource& source) {
  std::vector<ClosedBin> bins;
  while (auto bin = source.next()) bins.push_back(std::move(*bin));
  return bins;
}

bool names_its_measures(const ClosedBin& bin) {
  return std::ranges::any_of(bin.matrices,
                             [](const Matrix& matrix) { return matrix.measure != Measure::value; });
}

bool has_mesh(const ClosedBin& bin) {
  return std::ranges::any_of(bin.matrices,
                             [](const Matrix& matrix) { return !matrix.measure->unseen_is_idle; });
}

std::string suggestion_rows(Measure measure, const NodeNames& nodes, const completion::MeshEstimator& mesh) {
  std::string text;
  for (const completion::MeshEstimate& probe : mesh.suggest_probes(completion::max_suggested_probes)) {
    text += fmt::format("{},{},{:.6g},{:.6g},{:.6g},{}\n", csv_field(name_of(nodes, probe.pair.origin)),
                        csv_field(name_of(nodes, probe.pair.destination)), probe.value, probe.low, probe.high,
                        measure->name);
  }
  return text;
}

}  // namespace

void complete(const CompleteFlags& flags) {
  flags.recording.check_outputs({flags.output, flags.suggest_probes});
  const daemon::Options settings = flags.recording.settings();
  OutputFile output(flags.output);
  std::optional<OutputFile> probes;
  if (!flags.suggest_probes.empty())
    probes.emplace(flags.suggest_probes).write("origin,destination,value,low,high,measure\n");
  auto source = std::make_unique<ShownSource>("Binning", flags.recording.open(settings));
  const BinGrid grid = source->grid();
  std::vector<ClosedBin> bins = read_all(*source);
  source.reset();

  if (probes && std::ranges::none_of(bins, has_mesh))
    throw UsageError("--suggest-probes needs latency or a ratio; say what the values are with --measure");
  FilledWriter writer(output, grid, std::ranges::any_of(bins, names_its_measures),
                      completion::make_workers(settings.model.threads));
  Progress progress("Filling");
  const auto suggest = [&](Measure measure, const NodeNames& nodes, const completion::MeshEstimator& mesh) {
    if (probes) probes->write(suggestion_rows(measure, nodes, mesh));
  };
  completion::fill(std::move(bins), grid, settings.model,
                   {[&](const completion::FilledMatrix& matrix) { writer.add(matrix); },
                    [&](double done) { progress.update(done); }, suggest});
  writer.finish();
  progress.erase();
  output.commit();
  if (probes) probes->commit();
  spdlog::info("wrote {} values, {} of them estimated", writer.values(), writer.estimates());
}

}  // namespace lacuna::cli
