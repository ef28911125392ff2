// Whose records a message of NetFlow v9 or IPFIX holds. As a rule they are those of the feed that carried it.
// But a relay sends from its own address, and the true exporter is then named in each record, or now and then
// in an options record. Such records count in a feed of that exporter, with its own sampling rates, while
// the templates and sequence numbers stay with the carrier.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ingest/wire/feed.hpp"

namespace lacuna::wire {

class Origins {
 public:
  // `draft` is the carrier's, and `port` is the message's source port.
  Origins(FeedTable& feeds, Feed& carrier, std::uint16_t port, Draft& draft)
      : feeds_(feeds), carrier_(carrier), port_(port), draft_(draft) {}

  Feed& carrier() const { return carrier_; }
  std::uint16_t port() const { return port_; }

  // The feed of a record that names this exporter and this domain. Either may be zero.
  Feed& feed_of(Address exporter = {}, std::uint32_t domain = 0);
  // It is valid until the next call.
  Draft& draft_of(Feed& feed);
  std::span<RelayedDraft> relayed() { return relayed_; }

 private:
  FeedTable& feeds_;
  Feed& carrier_;
  std::uint16_t port_;
  Draft& draft_;
  std::vector<RelayedDraft> relayed_;
};

}  // namespace lacuna::wire
