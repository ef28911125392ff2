#include "ingest/wire/announcements.hpp"

#include <bit>
#include <optional>

namespace lacuna::wire {
namespace {

void announce_to(Feed& feed, const RecordLayout& layout, const std::uint8_t* record) {
  if (const std::uint64_t boot = layout.boot_ms(record))
    feed.clock().announce_boot(Timestamp(bounded_ms(boot)));
  if (const auto seconds = static_cast<std::uint32_t>(layout.active_timeout(record)))
    feed.announce_active_timeout(std::chrono::seconds(seconds));
  const std::optional<double> rate = feed.check_rate(read_rate(layout.rate, record));
  if (!rate) return;
  // No interface or template has the number zero, so such a scope narrows nothing.
  const std::uint64_t interface = layout.scope_interface(record);
  const std::uint64_t template_id = layout.scope_template(record);
  if (layout.sampler) feed.announce_rate({Scope::sampler, layout.sampler(record)}, *rate);
  if (interface != 0) {
    feed.announce_rate({Scope::interface, interface}, *rate);
  } else if (template_id != 0) {
    feed.announce_rate({Scope::layout, template_id}, *rate);
  } else if (!layout.sampler) {
    feed.announce_rate({layout.scope_is_system ? Scope::system : Scope::domain}, *rate);
  }
}

}  // namespace

double read_rate(const RateSlots& slots, const std::uint8_t* record) {
  const auto read = [&](const FieldSlot& slot) { return static_cast<double>(slot(record)); };
  if (read(slots.size) > 0 && read(slots.population) > 0) return read(slots.population) / read(slots.size);
  if (const double taken = read(slots.packet_interval); taken > 0) {
    // With no space beside it, the interval is meant as one in so many.
    return slots.packet_space ? (taken + read(slots.packet_space)) / taken : taken;
  }
  if (read(slots.random_interval) > 0) return read(slots.random_interval);
  if (read(slots.interval) > 0) return read(slots.interval);
  if (const std::uint64_t bits = slots.probability(record); bits != 0) {
    const bool is_wide = slots.probability.mask == ~0ULL;
    const double probability =
        is_wide ? std::bit_cast<double>(bits) : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    return probability == 0 ? 0 : 1 / probability;
  }
  const double taken = read(slots.time_interval);
  return taken > 0 && slots.time_space ? (taken + read(slots.time_space)) / taken : 0;
}

Feed& read_options(const RecordLayout& layout, const std::uint8_t* record, Origins& origins) {
  Feed& carrier = origins.carrier();
  ++origins.draft_of(carrier).counters.contents.options_records;
  const Address exporter = layout.exporter(record);
  Feed& feed = origins.feed_of(exporter, layout.domain(record));
  announce_to(feed, layout, record);
  if (exporter.is_unspecified() || feed.key().domain != carrier.key().domain) return feed;
  // The flows that came before the exporter named itself went to the carrier, and need its rate as well.
  if (carrier.senders().empty() && carrier.has_own_records() && &feed != &carrier)
    announce_to(carrier, layout, record);
  carrier.announce_sender({exporter, origins.port()});
  return feed;
}

}  // namespace lacuna::wire
