// Saved templates, with their checksum put right so that the fuzzer gets past it.
#include <zlib.h>

#include <string>

#include "ingest/wire/decoder.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/ingest/packets.hpp"

void lacuna::fuzz::run(std::string_view input) {
  input.remove_prefix(std::min<std::size_t>(4, input.size()));
  const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(input.data()), input.size());
  wire::Decoder decoder;
  decoder.restore(test::words({checksum}).append(input));
  require(decoder.health().feeds.empty(), "a restored feed has not been heard");
}
