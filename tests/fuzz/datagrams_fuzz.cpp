// A run of datagrams through one decoder. Each comes after two bytes of length, one for the seconds since the
// last, and one that picks its source and port.
#include <vector>

#include "ingest/wire/bytes.hpp"
#include "ingest/wire/decoder.hpp"
#include "tests/fuzz/checked_sink.hpp"

void lacuna::fuzz::run(std::string_view input) {
  const wire::DecoderOptions options{.idle_expiry = std::chrono::hours(1),
                                     .limits = {.feeds = 6,
                                                .feeds_per_source = 4,
                                                .templates_per_feed = 4,
                                                .rates_per_feed = 4,
                                                .connections = 16,
                                                .waiting_bytes_per_feed = 2000}};
  wire::Decoder decoder(options);
  CheckedSink sink;
  Timestamp now(std::chrono::seconds(1'704'067'200));
  wire::ByteCursor cursor({reinterpret_cast<const std::uint8_t*>(input.data()), input.size()});
  while (cursor.left() > 0) {
    const std::size_t length = cursor.u16();
    const auto step = static_cast<std::int8_t>(cursor.u8());
    const unsigned sender = cursor.u8();
    now += std::chrono::seconds(step * std::abs(step));
    if (step != 0) decoder.expire(now);
    // A copy, so that a read outside the datagram is outside its allocation too.
    const wire::Bytes bytes = cursor.take(std::min(length, cursor.left()));
    const std::vector<std::uint8_t> payload(bytes.begin(), bytes.end());
    decoder.decode(
        {payload, wire::Address::from_v4(1 + sender % 4), static_cast<std::uint16_t>(sender / 4), now}, sink);
  }
  const wire::DecoderHealth health = decoder.health();
  std::uint64_t records = 0;
  for (const wire::FeedHealth& feed : health.feeds) records += feed.records;
  require(health.expired_feeds > 0 || records == sink.records, "health and batches count the same records");

  const std::string saved = decoder.save();
  wire::Decoder restored(options);
  try {
    restored.restore(saved);
  } catch (const Error&) {
    require(false, "what was saved can be restored");
  }
}
