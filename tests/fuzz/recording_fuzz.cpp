// Any capture or flow log, through its reader and the decoder.
#include "ingest/recordings/capture_reader.hpp"
#include "ingest/recordings/flow_log_reader.hpp"
#include "ingest/wire/decoder.hpp"
#include "tests/fuzz/checked_sink.hpp"

void lacuna::fuzz::run(std::string_view input) {
  text::File file = text::File::from_memory("input", input);
  wire::Decoder decoder;
  CheckedSink sink;
  if (recordings::is_capture(file)) {
    recordings::CaptureReader reader(file);
    while (const auto datagram = reader.next()) decoder.decode(*datagram, sink);
  } else if (recordings::is_flow_log(file)) {
    recordings::FlowLogReader reader(file);
    while (const auto logged = reader.next()) decoder.accept(*logged, sink);
  }
}
