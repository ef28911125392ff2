// Any file, through decompression, decoding and the detection of its format, to its last bin.
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "ingest/source.hpp"
#include "tests/fuzz/fuzz.hpp"

void lacuna::fuzz::run(std::string_view input) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, input.data(), input.size(), 0) == std::ssize(input),
          "the input can be stored");

  // The input's length picks the options, so that seeds stay plain files.
  ingest::SourceOptions options;
  options.on_warning = [](const std::string& warning) {
    require(!warning.empty(), "a warning says something");
  };
  options.trace.duplicates = static_cast<ingest::Duplicates>(input.size() % 5);
  if (input.size() % 3 == 1) {
    options.bin = std::chrono::minutes(10);
    options.trace.start = Timestamp();
  }
  const auto source = ingest::open_source(std::vector{"/proc/self/fd/" + std::to_string(file)}, options);
  std::optional<BinIndex> last;
  while (const auto bin = source->next()) {
    require(!last || *last < bin->index, "bins ascend");
    require_well_formed(*bin);
    last = bin->index;
  }
}
