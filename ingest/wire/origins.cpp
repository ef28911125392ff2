#include "ingest/wire/origins.hpp"

#include <algorithm>

namespace lacuna::wire {

Feed& Origins::feed_of(Address exporter, std::uint32_t domain) {
  if (exporter.is_unspecified()) exporter = carrier_.sender_at(port_);
  FeedKey key = carrier_.key();
  // A router may call itself by another of its addresses, and then the operator's choice of them holds.
  const std::set<Address>& named = carrier_.options().named_exporters;
  if (!exporter.is_unspecified() && (named.contains(exporter) || !named.contains(key.exporter)))
    key.exporter = exporter;
  if (domain != 0) key.domain = domain;
  Feed* const feed = key == carrier_.key() ? nullptr : feeds_.find_or_add(key, carrier_.source());
  return feed == nullptr ? carrier_ : *feed;
}

Draft& Origins::draft_of(Feed& feed) {
  if (&feed == &carrier_) return draft_;
  const auto found = std::ranges::find(relayed_, &feed, &RelayedDraft::feed);
  if (found != relayed_.end()) return found->draft;
  return relayed_.emplace_back(RelayedDraft{&feed, {.time = draft_.time}}).draft;
}

}  // namespace lacuna::wire
