// What the analyser stores: a checkpoint, a tracking record, an incident and the maintenance plan. A checksum
// is put right, so that the fuzzer gets past it.
#include <boost/crc.hpp>
#include <cstring>

#include "pipeline/engine/engine.hpp"
#include "pipeline/format/describe.hpp"
#include "pipeline/format/incident_json.hpp"
#include "pipeline/maintenance.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace lacuna::fuzz {
namespace {

constexpr std::size_t head_bytes = 16;  // the checksum is its last four

void read_sections(std::string saved) {
  boost::crc_32_type crc;
  crc.process_bytes(saved.data() + head_bytes, saved.size() - head_bytes);
  const std::uint32_t checksum = crc.checksum();
  std::memcpy(&saved[head_bytes - sizeof checksum], &checksum, sizeof checksum);

  pipeline::Engine engine({.grid = {std::chrono::minutes(5)}});
  const auto no_bins = [] { return std::optional<ClosedBin>(); };
  if (saved.find("incidents") != std::string::npos) {
    engine.resume(saved);
    must_accept([&] { engine.resume(engine.tracking_record()); }, "a tracking record reads back");
  } else {
    engine.restore(saved, no_bins);
    must_accept([&] { engine.restore(engine.checkpoint()(), no_bins); }, "a checkpoint reads back");
  }
}

}  // namespace

void run(std::string_view input) {
  if (input.size() >= head_bytes && input.starts_with("LACMODEL")) {
    read_sections(std::string(input));
  } else if (input.find("next_id") != std::string_view::npos) {
    const std::string json = to_json(pipeline::plan_from_json(input));
    must_accept([&] { pipeline::plan_from_json(json); }, "a plan reads back");
  } else {
    const Incident incident = pipeline::incident_from_json(input);
    must_accept([&] { pipeline::incident_from_json(pipeline::to_json(incident)); }, "an incident reads back");
    require(!pipeline::explain(incident).empty(), "an incident can be told of");
  }
}

}  // namespace lacuna::fuzz
