// Datagrams of NetFlow v5 and v9, IPFIX and sFlow v5 in, flows out. It has no clock, socket or thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/time.hpp"
#include "ingest/wire/flow.hpp"
#include "ingest/wire/health.hpp"
#include "ingest/wire/options.hpp"

namespace lacuna::wire {

struct DecodeBuffers;

class Decoder {
 public:
  explicit Decoder(DecoderOptions options = {});
  ~Decoder();
  Decoder(Decoder&&) noexcept;
  Decoder& operator=(Decoder&&) noexcept;

  // Takes new options, and keeps what it has learnt of the sources that are still allowed.
  void configure(DecoderOptions options);

  // Tells the protocol from the content. A bad datagram is counted, and gives no batch. Data that was waiting
  // for a template in this datagram follows in batches of its own, with its own, earlier, arrival.
  void decode(const Datagram& datagram, FlowSink& sink);

  // The same for the commonest datagram, which has only flows of a feed that is known. Threads may call this
  // at once, each with its own buffers, while no other member is in use. For any other datagram it does
  // nothing, and returns false.
  bool decode_shared(const Datagram& datagram, DecodeBuffers& buffers, FlowSink& sink);

  // Gives a record from a flow log the configured rates, a feed and a batch.
  void accept(const LoggedFlow& logged, FlowSink& sink);

  // Settles losses, drops data that has waited too long, and forgets idle feeds. It visits every feed, so
  // call it about once a second at most.
  void expire(Timestamp now);

  DecoderHealth health() const;

  // The feeds with their templates and rates, versioned. The revision changes whenever they do, and not when
  // an exporter repeats itself.
  std::string save() const;
  std::uint64_t revision() const;
  // Adds the saved feeds that have not been heard yet. Throws Error, and changes nothing, if `saved` is
  // damaged or from a later release.
  void restore(std::string_view saved);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::wire
