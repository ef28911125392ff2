// What an analyser reads: the stream's messages, the bins in them, and its own records. The input is a run of
// parts, each after a letter for its kind and two bytes of length. Bins come unpacked, or no change to one
// would get past its checksum.
#include <spdlog/spdlog.h>

#include "pipeline/cluster/merger.hpp"
#include "pipeline/state/packing.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace lacuna::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr BinGrid grid{.width = 1min};
constexpr std::uint64_t mapping = 7;

pipeline::MergerOptions options() {
  return {.grid = grid, .mapping = mapping, .patience = 30s, .revisable = 10min, .memory = 1h};
}

std::string message_of(char edge, std::string_view unpacked) {
  const std::string packed = pipeline::compress(unpacked);
  const auto bytes = static_cast<std::uint32_t>(packed.size());
  return pipeline::encode(
      {{edge}, mapping, grid.width, 0s, pipeline::unpack_bin(packed).index, 0, bytes, packed});
}

void check(const std::vector<ClosedBin>& bins) {
  for (const ClosedBin& bin : bins) {
    require_well_formed(bin);
    must_accept([&] { pipeline::unpack_bin(pipeline::pack(bin)); }, "a merged bin can be stored and read");
  }
}

}  // namespace

void run(std::string_view input) {
  spdlog::set_level(spdlog::level::off);
  pipeline::Store store({}, grid);
  pipeline::Merger merger(options(), store);
  std::optional<BinIndex> last;
  for (Timestamp stamp(1000min); input.size() >= 3; stamp += 20s) {
    const char kind = input[0];
    const std::string_view part =
        input.substr(3, static_cast<std::uint8_t>(input[1]) | static_cast<std::uint8_t>(input[2]) << 8U);
    input.remove_prefix(3 + part.size());
    if (kind == 'P' || kind == 'S') {
      store.commit({.records = {{kind == 'P' ? "cluster/progress" : "cluster/shares", std::string(part)}}});
      pipeline::Merger(options(), store).take_merged();
      return;
    }
    if (kind == 'N') pipeline::unpack_names(pipeline::compress(part));
    // Any other letter is the name of an edge.
    merger.take(merger.position() + 1, stamp, kind == 'M' ? std::string(part) : message_of(kind, part));
    pipeline::Merged merged = merger.take_merged();
    store.commit(std::move(merged.changes));
    check(merged.closed);
    check(merged.revised);
    for (const ClosedBin& bin : merged.closed)
      require(std::exchange(last, bin.index) < bin.index, "bins ascend");
  }
}

}  // namespace lacuna::fuzz
