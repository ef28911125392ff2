#include "ingest/flows/saved.hpp"

#include <fmt/core.h>
#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/common.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <sstream>

#include "core/error.hpp"

namespace lacuna::flows {
namespace {

constexpr std::uint32_t version = 1;

using FeedEntry = std::pair<wire::FeedKey, KnownFeed>;

// Lists each type's fields once, for both directions.
template <class Archive>
struct Fields {
  void operator()(char& letter) { archive(letter); }
  void operator()(PairFeed& pair_feed) { archive(pair_feed.feed, pair_feed.bytes); }

  void operator()(FeedEntry& entry) {
    auto& [key, feed] = entry;
    archive(key.exporter.high, key.exporter.low, key.domain, key.protocol, feed.id, feed.bins_heard,
            feed.last_heard);
  }

  void operator()(KnownPair& pair) {
    archive(pair.pair.origin, pair.pair.destination, pair.last_active, pair.late_until, pair.usual_bytes,
            pair.byte_quantum, pair.packet_quantum, pair.feed_count, pair.incomplete_bins, pair.made_up_bins,
            pair.short_bins);
  }

  // A list grows as its items are read, so a damaged count cannot ask for more memory than the bytes hold.
  template <class List>
  void operator()(List& list) {
    std::uint64_t count = list.size();
    archive(count);
    for (std::size_t index = 0; index < count; ++index) {
      if (index == list.size()) list.push_back({});
      (*this)(list[index]);
    }
  }

  void operator()(wire::InterfaceName& entry) {
    archive(entry.exporter.high, entry.exporter.low, entry.index);
    std::uint8_t is_polled = entry.is_polled ? 1 : 0;
    archive(is_polled);
    entry.is_polled = is_polled != 0;
    (*this)(entry.name);
    (*this)(entry.description);
  }

  void operator()(mapping::Choice& choice) {
    archive(choice.made, choice.v4_bits, choice.v6_bits);
    (*this)(choice.nodes);
  }

  void operator()(CoverageHistory& history) {
    std::vector<std::string> nodes = history.nodes ? *history.nodes : std::vector<std::string>();
    std::vector<FeedEntry> feeds(history.feeds.begin(), history.feeds.end());
    archive(history.next_feed_id);
    (*this)(nodes);
    (*this)(feeds);
    (*this)(history.pairs);
    (*this)(history.pair_feeds);
    history.nodes = std::make_shared<const std::vector<std::string>>(std::move(nodes));
    history.feeds = {feeds.begin(), feeds.end()};
  }

  Archive& archive;
};

template <class Value>
std::string write(Value value) {
  std::ostringstream stream;
  cereal::PortableBinaryOutputArchive archive(stream);
  archive(version);
  Fields<cereal::PortableBinaryOutputArchive>{archive}(value);
  return std::move(stream).str();
}

template <class Value>
Value read(std::string_view saved, std::string_view what, bool (*is_sound)(const Value&)) {
  std::istringstream stream{std::string(saved)};
  try {
    cereal::PortableBinaryInputArchive archive(stream);
    std::uint32_t found = 0;
    archive(found);
    if (found != version) {
      throw Error(
          fmt::format("the saved {} has version {}, and this release reads {}", what, found, version));
    }
    Value value;
    Fields<cereal::PortableBinaryInputArchive>{archive}(value);
    if (is_sound(value)) return value;
  } catch (const cereal::Exception&) {
    throw Error(fmt::format("the saved {} is cut short", what));
  }
  throw Error(fmt::format("the saved {} is damaged", what));
}

// Past any real time or bin, and so far from overflow that they can be subtracted.
bool is_in_reach(std::int64_t since_epoch) {
  constexpr std::int64_t reach = std::int64_t{1} << 53U;
  return since_epoch > -reach && since_epoch < reach;
}

bool is_sound(const CoverageHistory& history) {
  for (const auto& [key, feed] : history.feeds) {
    if (!is_in_reach(feed.last_heard - BinIndex{})) return false;
  }
  std::size_t pair_feeds = 0;
  for (const KnownPair& pair : history.pairs) {
    if (!is_in_reach(pair.last_active - BinIndex{})) return false;
    if (index_of(std::max(pair.pair.origin, pair.pair.destination)) >= history.nodes->size()) return false;
    if (!std::isfinite(pair.usual_bytes + pair.byte_quantum + pair.packet_quantum)) return false;
    pair_feeds += pair.feed_count;
  }
  return pair_feeds == history.pair_feeds.size() &&
         std::ranges::adjacent_find(history.pairs, std::greater_equal{}, &KnownPair::pair) ==
             history.pairs.end();
}

bool is_sound(const mapping::Choice& choice) {
  return choice.v4_bits <= 32 && choice.v6_bits <= 64 && is_in_reach(choice.made.time_since_epoch().count());
}

}  // namespace

std::string save(const CoverageHistory& history) {
  return write(history);
}

CoverageHistory read_coverage(std::string_view saved) {
  return read<CoverageHistory>(saved, "list of feeders", is_sound);
}

std::string save(const mapping::InterfaceDirectory& directory) {
  std::vector<wire::InterfaceName> names;
  names.reserve(directory.entries().size());
  for (const auto& [interface, entry] : directory.entries()) names.push_back(entry);
  return write(std::move(names));
}

std::vector<wire::InterfaceName> read_interface_names(std::string_view saved) {
  using Names = std::vector<wire::InterfaceName>;
  return read<Names>(saved, "list of interfaces",
                     [](const Names& names) { return names.size() <= mapping::most_named_interfaces; });
}

std::string save(const mapping::Choice& choice) {
  return write(choice);
}

mapping::Choice read_choice(std::string_view saved) {
  return read<mapping::Choice>(saved, "automatic mapping", is_sound);
}

}  // namespace lacuna::flows
