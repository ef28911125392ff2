// The engine's saved state: a signature, the format's version, a CRC-32 of the rest, and then the state in
// cereal's binary form. Any change to what a serialize() lists, or to a block of Lanes, needs a new version.
#include <zlib.h>

#include <array>
#include <cereal/archives/binary.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/common.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <concepts>
#include <cstring>
#include <sstream>
#include <utility>

#include "core/error.hpp"
#include "pipeline/engine/state.hpp"
#include "pipeline/state/bounded_input.hpp"

namespace cereal {

template <typename Block, typename... Blocks>
concept OneOf = (std::same_as<Block, Blocks> || ...);

// Blocks of Lanes hold nothing but floats.
template <typename Archive,
          OneOf<lacuna::completion::Lanes, lacuna::completion::Average, lacuna::completion::Comparison,
                lacuna::completion::PairFilter, lacuna::alerts::PairMemory, lacuna::alerts::PairOutcome>
              Block>
void serialize(Archive& archive, Block& block) {
  archive(binary_data(&block, sizeof block));
}

template <typename Archive>
void serialize(Archive& archive, lacuna::Measure& measure) {
  std::uint8_t code = measure->code;
  archive(code);
  const auto known = lacuna::measure_with_code(code);
  if (!known) throw Exception("an unknown measure");
  measure = *known;
}

template <typename Archive>
void serialize(Archive& archive, lacuna::Talker& talker) {
  archive(talker.kind, talker.label, talker.bytes_per_second, talker.packets_per_second);
}

template <typename Archive>
void serialize(Archive& archive, lacuna::IncidentPair& pair) {
  archive(pair.origin, pair.destination, pair.observed, pair.expected, pair.score);
}

template <typename Archive>
void serialize(Archive& archive, lacuna::Suspect& suspect) {
  archive(suspect.kind, suspect.name, suspect.score);
}

template <typename Archive>
void serialize(Archive& archive, lacuna::Incident& incident) {
  archive(incident.id, incident.measure, incident.fired, incident.start, incident.end, incident.origin,
          incident.destination, incident.kind, incident.severity, incident.observed, incident.expected,
          incident.score, incident.excess, incident.estimated_share, incident.pair_count, incident.pairs,
          incident.talkers, incident.suspects);
}

}  // namespace cereal

namespace lacuna::pipeline {

namespace {

struct Header {
  std::array<char, 8> signature{'L', 'A', 'C', 'M', 'O', 'D', 'E', 'L'};
  std::uint32_t version = 1;
  std::uint32_t checksum = 0;
};

// The settings that the state is of no use without. They come first in it.
std::string mould_of(const EngineOptions& options) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(options.grid.width, options.grid.phase, options.model.window,
                                      options.model.rank, options.model.method);
  return std::move(stream).str();
}

std::uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string_view checked_body(std::string_view saved) {
  Header header;
  if (saved.size() < sizeof header) throw Error("the saved model is cut short");
  std::memcpy(&header, saved.data(), sizeof header);
  saved.remove_prefix(sizeof header);
  if (header.signature != Header{}.signature) throw Error("this is not a saved model");
  if (header.version != Header{}.version) {
    throw Error("the saved model has format " + std::to_string(header.version) + ", and this release reads " +
                std::to_string(Header{}.version));
  }
  if (header.checksum != checksum_of(saved)) throw Error("the saved model is damaged");
  return saved;
}

}  // namespace

std::string Engine::save() {
  wait_for_refit();
  State& state = *state_;
  std::ostringstream stream(std::string(sizeof(Header), 0) + mould_of(state.options), std::ios::ate);
  cereal::BinaryOutputArchive archive(stream);
  archive(state.nodes, state.tracker, state.maintenance, state.last_bin, std::uint64_t{state.tracks.size()});
  for (auto& [measure, track] : state.tracks) archive(Measure(measure), track.model, track.detector);
  std::string saved = std::move(stream).str();
  const Header header{.checksum = checksum_of(std::string_view(saved).substr(sizeof(Header)))};
  std::memcpy(saved.data(), &header, sizeof header);
  return saved;
}

std::optional<BinIndex> Engine::restore(std::string_view saved,
                                        const std::function<std::optional<ClosedBin>()>& next_bin) {
  auto state = std::make_unique<State>(state_->options);
  const std::string_view body = checked_body(saved);
  const std::string mould = mould_of(state->options);
  if (!body.starts_with(mould))
    throw Error("the model was saved with another bin width, window, rank or solver");
  BoundedInput archive(body.substr(mould.size()));
  try {
    std::uint64_t tracks = 0;
    archive(state->nodes, state->tracker, state->maintenance, state->last_bin, tracks);
    for (; tracks > 0; --tracks) {
      Measure measure;
      archive(measure);
      Track& track = state->tracks.try_emplace(measure, state->options).first->second;
      archive(track.model, track.detector);
    }
  } catch (const cereal::Exception&) {
    throw Error("the saved model is damaged");
  }
  while (const std::optional<ClosedBin> bin = next_bin()) state->revise(*bin);
  state_ = std::move(state);
  return state_->last_bin;
}

}  // namespace lacuna::pipeline
