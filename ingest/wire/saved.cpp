// The format is a CRC-32 of the rest, then in cereal's portable encoding the version and the feeds.
// Version 2 lacks the active timeouts and the senders behind relays. Version 1 also lacks the configured
// rates, and the feeds that have neither templates nor announced rates.
#include "ingest/wire/saved.hpp"

#include <zlib.h>
#include <cereal/archives/portable_binary.hpp>

#include <algorithm>
#include <optional>
#include <sstream>

#include "core/error.hpp"

namespace lacuna::wire {
namespace {

constexpr std::uint32_t format_version = 3;
constexpr std::size_t checksum_bytes = 4;

struct SavedTemplate {
  Template definition;
  std::uint16_t port = 0;
};

struct SavedRate {
  RateKey key;
  double rate = 0;
};

struct SavedFeed {
  FeedKey key;
  Address source;
  std::vector<SavedTemplate> templates;
  std::vector<SavedRate> rates;
  std::optional<Rate> configured;  // version 1 has none
  std::uint32_t active_timeout_ms = 0;
  std::vector<Sender> senders;
};

// Unlike cereal's own vectors, this trusts no stored size with memory.
template <class Archive, class Item, class Visit>
void visit_list(Archive& archive, std::vector<Item>& items, Visit visit) {
  auto count = static_cast<std::uint32_t>(items.size());
  archive(count);
  for (std::uint32_t index = 0; index < count; ++index) {
    visit(index < items.size() ? items[index] : items.emplace_back());
  }
}

template <class Archive>
void visit_feed(Archive& archive, std::uint32_t version, SavedFeed& feed) {
  archive(feed.key.exporter.high, feed.key.exporter.low, feed.key.domain, feed.key.protocol);
  archive(feed.source.high, feed.source.low);
  visit_list(archive, feed.templates, [&](SavedTemplate& saved) {
    Template& definition = saved.definition;
    std::uint8_t is_options = definition.is_options ? 1 : 0;
    archive(definition.id, is_options, definition.scope_fields, saved.port);
    definition.is_options = is_options != 0;
    visit_list(archive, definition.fields,
               [&](Field& field) { archive(field.element, field.length, field.enterprise); });
  });
  visit_list(archive, feed.rates,
             [&](SavedRate& saved) { archive(saved.key.scope, saved.key.id, saved.rate); });
  if (feed.configured) archive(feed.configured->value, feed.configured->source);
  if (version < 3) return;
  archive(feed.active_timeout_ms);
  visit_list(archive, feed.senders,
             [&](Sender& sender) { archive(sender.exporter.high, sender.exporter.low, sender.port); });
}

std::string checksum(std::string_view bytes) {
  const uLong sum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return {static_cast<char>(sum >> 24U), static_cast<char>(sum >> 16U), static_cast<char>(sum >> 8U),
          static_cast<char>(sum)};
}

bool is_valid(const SavedFeed& feed) {
  const auto usable = [](const SavedTemplate& saved) { return is_usable(saved.definition); };
  const auto plausible = [](const SavedRate& saved) {
    return saved.key.scope <= Scope::system && is_plausible_rate(saved.rate);
  };
  return feed.key.protocol <= Protocol::flow_log &&
         (!feed.configured || feed.configured->source <= RateSource::overridden) &&
         std::ranges::all_of(feed.templates, usable) && std::ranges::all_of(feed.rates, plausible);
}

std::vector<SavedFeed> parse(std::string_view saved) {
  constexpr const char* damaged = "the saved templates are damaged";
  if (saved.size() < checksum_bytes || !saved.starts_with(checksum(saved.substr(checksum_bytes)))) {
    throw Error(damaged);
  }
  std::vector<SavedFeed> feeds;
  try {
    std::istringstream stream(std::string(saved.substr(checksum_bytes)));
    cereal::PortableBinaryInputArchive archive(stream);
    std::uint32_t version = 0;
    archive(version);
    if (version > format_version) throw Error("the templates were saved by a later release of Lacuna");
    visit_list(archive, feeds, [&](SavedFeed& feed) {
      if (version >= 2) feed.configured.emplace();
      visit_feed(archive, version, feed);
    });
  } catch (const cereal::Exception&) {
    throw Error(damaged);
  }
  if (!std::ranges::all_of(feeds, is_valid)) throw Error(damaged);
  return feeds;
}

}  // namespace

// It copies one feed at a time, since all of them may take hundreds of megabytes.
std::string save_feeds(const FeedTable& feeds) {
  std::vector<const Feed*> sorted = feeds.sorted();
  std::ostringstream stream(std::string(checksum_bytes, '\0'), std::ios::ate);
  cereal::PortableBinaryOutputArchive archive(stream);
  archive(format_version);
  visit_list(archive, sorted, [&](const Feed* feed) {
    SavedFeed next{.key = feed->key(), .source = feed->source(), .configured = feed->last_configured()};
    for (const auto& [id, known] : feed->templates().entries())
      next.templates.push_back({known.definition, known.port});
    for (const auto& [key, rate] : feed->rates().entries()) next.rates.push_back({key, rate});
    next.active_timeout_ms = feed->active_timeout().value_or(Duration::zero()).count();
    next.senders = feed->senders();
    visit_feed(archive, format_version, next);
  });
  std::string saved = std::move(stream).str();
  std::ranges::copy(checksum(std::string_view(saved).substr(checksum_bytes)), saved.begin());
  return saved;
}

void restore_feeds(std::string_view saved, FeedTable& feeds) {
  for (const SavedFeed& old : parse(saved)) {
    if (!feeds.may_keep(old.key, old.source) || feeds.find(old.key) != nullptr) continue;
    Feed* const feed = feeds.find_or_add(old.key, old.source);
    if (feed == nullptr) continue;
    for (const auto& [definition, port] : old.templates) feed->define(definition, port);
    for (const auto& [key, rate] : old.rates) feed->announce_rate(key, rate);
    for (const Sender& sender : old.senders) feed->announce_sender(sender);
    feed->announce_active_timeout(Duration(old.active_timeout_ms));
    feed->templates().mark_unconfirmed();
    if (const auto configured = old.configured) feed->resume_from(*configured);
  }
}

}  // namespace lacuna::wire
