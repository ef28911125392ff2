#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <iterator>
#include <optional>

#include "cli/commands.hpp"
#include "cli/output_file.hpp"
#include "cli/pair_rows.hpp"
#include "cli/progress.hpp"
#include "cli/recording_flags.hpp"
#include "completion/fill/fill.hpp"
#include "completion/workers.hpp"

namespace lacuna::cli {
namespace {

constexpr std::size_t rows_per_group = 1024;

std::vector<ClosedBin> read_all(ingest::BinSource& source) {
  std::vector<ClosedBin> bins;
  Progress progress("Binning");
  while (auto bin = source.next()) {
    bins.push_back(std::move(*bin));
    progress.update(source.progress());
  }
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

// A measured value keeps every digit; an estimate has no more than six worth writing.
void append_values(std::string& text, const completion::FilledCell& cell) {
  if (cell.estimated) {
    fmt::format_to(std::back_inserter(text), ",{:.6g},1,{:.6g},{:.6g}", cell.value, cell.low, cell.high);
  } else {
    const std::string value = fmt::to_string(cell.value);
    text.append(1, ',').append(value).append(",0,").append(value).append(1, ',').append(value);
  }
}

}  // namespace

void complete(const CompleteFlags& flags) {
  flags.recording.check_outputs({flags.output, flags.suggest_probes});
  const daemon::Options settings = flags.recording.settings();
  OutputFile output(flags.output);
  std::optional<OutputFile> probes;
  if (!flags.suggest_probes.empty())
    probes.emplace(flags.suggest_probes).write("origin,destination,value,low,high,measure\n");
  auto source = flags.recording.open(settings);
  const BinGrid grid = source->grid();
  const std::vector<ClosedBin> bins = read_all(*source);
  source.reset();

  if (probes && std::ranges::none_of(bins, has_mesh))
    throw UsageError("--suggest-probes needs latency or a ratio; say what the values are with --measure");
  const bool with_measure = std::ranges::any_of(bins, names_its_measures);
  output.write(
      fmt::format("time,origin,destination,value,estimated,low,high{}\n", with_measure ? ",measure" : ""));
  std::size_t cells = 0;
  std::size_t estimated = 0;
  PairRows rows;
  const Workers workers = completion::make_workers(settings.model.threads);
  std::vector<std::string> texts;
  const auto write = [&](const completion::FilledMatrix& matrix) {
    rows.begin_bin(format_time(grid.start_of(matrix.bin)), matrix.nodes);
    texts.resize((matrix.cells.size() + rows_per_group - 1) / rows_per_group);
    workers.for_groups(matrix.cells.size(), rows_per_group, [&](std::size_t first, std::size_t end) {
      // Neighbouring strings share a cache line, so each is filled elsewhere.
      std::string text = std::move(texts[first / rows_per_group]);
      text.clear();
      for (const completion::FilledCell& cell : matrix.cells.subspan(first, end - first)) {
        rows.begin_row(text, cell.pair);
        append_values(text, cell);
        if (with_measure) text.append(1, ',').append(name_of(matrix.measure));
        text += '\n';
      }
      texts[first / rows_per_group] = std::move(text);
    });
    for (const std::string& text : texts) output.write(text);
    cells += matrix.cells.size();
    estimated += std::ranges::count_if(matrix.cells, &completion::FilledCell::estimated);
  };
  Progress progress("Filling");
  const auto suggest = [&](Measure measure, const NodeNames& nodes, const completion::MeshEstimator& mesh) {
    if (probes) probes->write(suggestion_rows(measure, nodes, mesh));
  };
  completion::fill(bins, grid, settings.model, {write, [&](double done) { progress.update(done); }, suggest});
  progress.erase();
  output.commit();
  if (probes) probes->commit();
  spdlog::info("wrote {} values, {} of them estimated", cells, estimated);
}

}  // namespace lacuna::cli
