// The checkpoint's sections. If one of them cannot be read, the model is learnt again from the stored bins.
#include <fmt/core.h>
#include <utility>

#include "completion/live/first_version.hpp"
#include "pipeline/engine/state.hpp"
#include "pipeline/engine/stored_fields.hpp"

namespace lacuna::pipeline {

namespace {

// The version of the sections that hold a completion::Model.
constexpr std::uint32_t model_version = 4;

Section section_of(std::string_view part, Measure measure, std::uint32_t version = 1) {
  return {fmt::format("{}/{}", part, measure->name), version};
}

Section muted_pair_section(std::size_t window) {
  return {fmt::format("muted pair/{}", window)};
}

// A checkpoint is of no use under other settings than these.
void write_settings(SectionWriter& writer, const EngineOptions& options) {
  writer.write({"settings", 1}, options.grid.width, options.grid.phase, options.model.window,
               options.model.rank, options.model.method);
  writer.write({"timezone", 1}, options.model.timezone.name());
}

void check_settings(SectionReader& reader, const EngineOptions& options) {
  BinGrid grid;
  completion::Options model{.rank = 0};
  reader.read({"settings", 1}, grid.width, grid.phase, model.window, model.rank, model.method);
  std::string timezone = TimeZone().name();
  if (reader.has({"timezone"})) reader.read({"timezone", 1}, timezone);
  if (timezone != options.model.timezone.name() || grid != options.grid ||
      model.window != options.model.window || model.rank != options.model.rank ||
      model.method != options.model.method) {
    throw Error("it was made with another bin width, window, time zone, rank or solver");
  }
}

}  // namespace

std::function<std::string()> Engine::checkpoint() const {
  return [options = state_->options, learnt = LearntState(*state_)]() mutable {
    SectionWriter writer;
    write_settings(writer, options);
    writer.write({"nodes", 1}, learnt.nodes);
    std::vector<Measure> measures;
    for (auto& [measure, own] : learnt.measures) {
      own.model.wait_for_refit();
      writer.write(section_of("model", measure, model_version), own.model);
      if (own.is_mesh()) {
        writer.write(section_of(name_of(measure->kind), measure), own.mesh_detector);
      } else {
        writer.write(section_of("scores", measure), own.detector);
        writer.write(section_of("alarms", measure), alerts::Detector::Additions{own.detector});
        writer.write(section_of("totals", measure, model_version), own.totals, own.total_detector);
      }
      measures.push_back(measure);
    }
    writer.write({"progress", 1}, learnt.maintenance, learnt.last_bin);
    writer.write({"measures", 1}, measures);
    writer.write({"addresses", 1}, learnt.address_floods.limits);
    for (std::size_t index = 0; index < learnt.maintenance.size(); ++index) {
      if (!learnt.maintenance[index].pair.empty())
        writer.write(muted_pair_section(index), learnt.maintenance[index].pair);
    }
    return std::move(writer).finish();
  };
}

void Engine::restore(std::string_view checkpoint, const std::function<std::optional<ClosedBin>()>& next_bin) {
  auto state = std::make_unique<State>(state_->options);
  SectionReader reader(checkpoint);
  const auto read_measure = [&](Measure measure) {
    MeasureState& own = state->state_of(measure);
    if (reader.has_sections()) {
      reader.read(section_of("model", measure, model_version), own.model);
    } else {
      completion::FirstVersionModel model{own.model};
      reader.read({}, model);
    }
    if (own.is_mesh()) {
      reader.read(section_of(name_of(measure->kind), measure), own.mesh_detector);
    } else {
      reader.read(section_of("scores", measure), own.detector);
    }
    if (!reader.has_sections() || own.is_mesh()) return;
    alerts::Detector::Additions additions{own.detector};
    reader.read(section_of("alarms", measure), additions);
    reader.read(section_of("totals", measure, model_version), own.totals, own.total_detector);
  };
  check_settings(reader, state->options);
  reader.read({"nodes", 1}, state->nodes);
  if (reader.has_sections()) {
    std::vector<Measure> measures;
    reader.read({"progress", 1}, state->maintenance, state->last_bin);
    reader.read({"measures", 1}, measures);
    for (const Measure measure : measures) read_measure(measure);
    if (reader.has({"addresses"})) reader.read({"addresses", 1}, state->address_floods.limits);
    for (std::size_t index = 0; index < state->maintenance.size(); ++index) {
      if (reader.has(muted_pair_section(index)))
        reader.read(muted_pair_section(index), state->maintenance[index].pair);
    }
  } else {
    alerts::TrackedIncidents incidents;
    std::vector<Incident> unreported;  // always empty
    std::uint64_t measures = 0;
    reader.read({}, incidents.open, incidents.ended, unreported, incidents.last_id, state->maintenance,
                state->last_bin, measures);
    state->tracker.resume(std::move(incidents));
    for (Measure measure; measures > 0; --measures) {
      reader.read({}, measure);
      read_measure(measure);
    }
  }
  state->change_nodes();
  // The stored bins still hold what came before a correction of the sampling rate.
  std::map<BinIndex, std::map<Measure, std::vector<Pair>>> corrections;
  while (const std::optional<ClosedBin> bin = next_bin()) corrections[bin->index] = state->revise(*bin);
  for (const auto& [bin, rescaled] : corrections) {
    for (const auto& [measure, pairs] : rescaled) state->state_of(measure).model.erase_before(bin, pairs);
  }
  state_ = std::move(state);
}

}  // namespace lacuna::pipeline
