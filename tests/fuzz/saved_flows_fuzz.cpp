// What the flow input saves, tried as each of templates, coverage and an automatic mapping, and then put to
// use. The templates' checksum is put right, so that the fuzzer gets past it.
#include <zlib.h>

#include "ingest/flows/collector.hpp"
#include "ingest/flows/saved.hpp"
#include "ingest/wire/decoder.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/ingest/packets.hpp"

namespace lacuna::fuzz {
namespace {

bool is_accepted(const std::function<void()>& restore) {
  try {
    restore();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string with_checksum(std::string_view saved) {
  saved.remove_prefix(std::min<std::size_t>(4, saved.size()));
  return test::words({crc32_z(0, reinterpret_cast<const Bytef*>(saved.data()), saved.size())}).append(saved);
}

}  // namespace

void run(std::string_view input) {
  const flows::Timing timing;
  flows::Collector collector(timing, {});
  flows::Coverage coverage(timing.grid, {});
  if (!is_accepted([&] { collector.decoder().restore(with_checksum(input)); }) &&
      !is_accepted([&] { coverage.restore(flows::read_coverage(input)); }) &&
      !is_accepted([&] { collector.restore(flows::read_choice(input)); })) {
    return;
  }
  require(collector.decoder().health().feeds.empty(), "a restored feed has not been heard");
  coverage.nodes_fed_by(test::ip("192.0.2.1"));

  for (const unsigned version : {9, 10}) {
    collector.receive(test::datagram(test::Message(version).data(256, {test::flow_of(100)}).bytes()));
  }
  collector.receive(test::datagram(test::netflow5({}, {{}})));
  for (flows::SealedBin& bin : collector.flush()) {
    require_well_formed(coverage.resolve(with_talkers(std::move(bin), timing.grid.width)));
  }
}

}  // namespace lacuna::fuzz
