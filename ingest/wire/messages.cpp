// NetFlow v9 (RFC 3954) and IPFIX (RFC 7011): a header, then sets of templates and of data.
#include <algorithm>
#include <ranges>

#include "ingest/wire/protocols.hpp"
#include "ingest/wire/records.hpp"

namespace lacuna::wire {
namespace {

constexpr std::size_t set_header_bytes = 4;
constexpr std::size_t ipfix_header_bytes = 16;
constexpr std::uint16_t least_data_set_id = 256;

struct ExportMessage {
  FeedKey feed;
  std::uint32_t number = 0;
  Timestamp stated;
  std::optional<std::uint32_t> uptime_ms;
  Bytes sets;
};

// Sorts the sets into templates and data. Returns what is wrong, if anything.
std::string_view split_sets(const ExportMessage& message, DecodeBuffers& buffers) {
  buffers.sets.clear();
  buffers.templates.clear();
  const bool is_ipfix = message.feed.protocol == Protocol::ipfix;
  const std::uint16_t template_set_id = is_ipfix ? 2 : 0;
  ByteCursor cursor(message.sets);
  while (cursor.left() >= set_header_bytes) {
    const std::uint16_t id = cursor.u16();
    const std::size_t length = cursor.u16();
    // Some exporters fill every datagram up to one size.
    if (id == 0 && length == 0) break;
    if (length < set_header_bytes) return "a set is shorter than its own header";
    const Bytes body = cursor.take(length - set_header_bytes);
    if (cursor.failed()) return "a set runs past the end of the datagram";
    if (id >= least_data_set_id) {
      if (!body.empty()) buffers.sets.push_back({id, body, buffers.templates.size()});
    } else if (id == template_set_id || id == template_set_id + 1) {
      if (!read_templates(body, is_ipfix, id != template_set_id, buffers.templates))
        return "a template is invalid";
    }
  }
  return {};
}

// Reads one message whose framing is sound.
class MessageReader {
 public:
  MessageReader(FeedTable& feeds, Feed& feed, std::uint16_t port, DecodeBuffers& buffers)
      : feeds_(feeds),
        feed_(feed),
        port_(port),
        buffers_(buffers),
        origins_(feeds, feed, port, buffers.draft) {}

  // Returns false if a record runs past its set.
  bool read(bool restarted) {
    // A template takes effect where it stands, unless the data before it has no other to go by.
    for (const Template& definition : buffers_.templates) {
      if (restarted || !feed_.templates().knows(definition.id)) define(definition);
    }
    // The first rate also applies to the data before it.
    if (feed_.rates().entries().empty() && buffers_.sets.size() > 1 && !read_options_early()) return false;
    std::size_t defined = 0;
    for (DataSet& set : buffers_.sets) {
      while (defined < set.templates_before) redefine(buffers_.templates[defined++]);
      if (!set.done && !read_set(set)) return false;
    }
    while (defined < buffers_.templates.size()) redefine(buffers_.templates[defined++]);
    return true;
  }

  // Hands over the message's flows, and then those that were waiting for its templates.
  void close(FlowSink& sink) {
    // Even a message with no flows shows that the exporter behind a relay is alive.
    origins_.draft_of(origins_.feed_of());
    feed_.close(buffers_.draft, sink, origins_.relayed());
    for (const Template& definition : buffers_.templates) {
      if (!feed_.templates().knows(definition.id)) continue;
      for (const WaitingSet& set : feed_.waiting().take(definition.id)) {
        buffers_.draft.begin(set.time);
        Origins origins(feeds_, feed_, set.port, buffers_.draft);
        if (!read_waiting(definition.id, set, origins)) continue;
        feed_.close_waiting(buffers_.draft, sink);
        for (RelayedDraft& part : origins.relayed()) part.feed->close_waiting(part.draft, sink);
      }
    }
  }

 private:
  void define(const Template& definition) {
    feed_.define(definition, port_);
    if (!definition.is_options || !feed_.templates().knows(definition.id)) return;
    // Their rates are wanted for the flows of this datagram, but they are no part of its count of records.
    for (const WaitingSet& set : feed_.waiting().take(definition.id)) {
      Draft earlier{.time = set.time};
      Origins origins(feeds_, feed_, set.port, earlier);
      read_waiting(definition.id, set, origins);
    }
  }

  // A template that is still unknown has been refused already.
  void redefine(const Template& definition) {
    if (feed_.templates().knows(definition.id)) define(definition);
  }

  bool read_options_early() {
    for (DataSet& set : buffers_.sets) {
      const KnownTemplate* known = feed_.templates().use(set.id, port_);
      // Where the datagram redefines the template, it is too soon to tell which one the set goes by.
      const auto redefines = [&](const Template& other) {
        return other.id == set.id && other != known->definition;
      };
      if (known == nullptr || !known->definition.is_options) continue;
      if (std::ranges::any_of(buffers_.templates, redefines)) continue;
      set.done = true;
      if (!read_set(set)) return false;
    }
    return true;
  }

  bool read_set(const DataSet& set) {
    const KnownTemplate* known = feed_.templates().use(set.id, port_);
    if (known != nullptr && (!known->unconfirmed || fits(known->layout, set.body))) {
      return read_records(*known, set.body, origins_, buffers_.gathered);
    }
    feed_.waiting().add(set.id, set.body, port_, buffers_.draft.time, feed_.restarts());
    buffers_.draft.counters.contents.complete = false;
    return true;
  }

  bool read_waiting(std::uint16_t id, const WaitingSet& set, Origins& origins) {
    const KnownTemplate* known = feed_.templates().use(id, set.port);
    const bool suits =
        known != nullptr && (set.restarts == feed_.restarts() || fits(known->layout, set.body()));
    if (suits && read_records(*known, set.body(), origins, buffers_.gathered)) return true;
    feed_.waiting().count_dropped();
    return false;
  }

  FeedTable& feeds_;
  Feed& feed_;
  std::uint16_t port_;
  DecodeBuffers& buffers_;
  Origins origins_;
};

// Whether a message holds nothing but flows of the feed that carried it, and repeats of their templates.
bool has_only_own_flows(const Feed& feed, const DecodeBuffers& buffers) {
  const auto meanings_of = [&](std::uint16_t id) {
    const auto [first, end] = feed.templates().entries().equal_range(id);
    return std::ranges::subrange(first, end) | std::views::values;
  };
  const auto is_plain = [&](std::uint16_t id) {
    return std::ranges::none_of(meanings_of(id), [](const KnownTemplate& known) {
      return known.definition.is_options || static_cast<bool>(known.layout.exporter);
    });
  };
  const auto is_plain_repeat = [&](const Template& definition) {
    return is_plain(definition.id) &&
           std::ranges::count(meanings_of(definition.id), definition, &KnownTemplate::definition) > 0;
  };
  return feed.senders().empty() && std::ranges::all_of(buffers.templates, is_plain_repeat) &&
         std::ranges::all_of(buffers.sets, is_plain, &DataSet::id);
}

Outcome read_message(const Datagram& datagram, const ExportMessage& message, FeedAccess& feeds,
                     DecodeBuffers& buffers, FlowSink& sink) {
  if (const std::string_view fault = split_sets(message, buffers); !fault.empty()) {
    return Outcome::malformed(fault, message.feed);
  }
  Feed* const feed = feeds.open(message.feed, datagram.source);
  if (feed == nullptr) return Outcome::over_feed_limit();
  if (feeds.is_shared() && !has_only_own_flows(*feed, buffers)) return Outcome::needs_table();
  if (feed->is_copy(message.number, message.sets, datagram.arrival)) return {};
  const ExportTime time = feed->clock().read_header(datagram.arrival, message.stated, message.uptime_ms);
  const bool restarted = feed->open(buffers.draft, message.number, time);
  MessageReader reader(feeds.table(), *feed, datagram.source_port, buffers);
  if (!reader.read(restarted))
    return Outcome::malformed("a record runs past the end of its set", message.feed);
  reader.close(sink);
  return {};
}

}  // namespace

Outcome read_netflow9(const Datagram& datagram, FeedAccess& feeds, DecodeBuffers& buffers, FlowSink& sink) {
  ByteCursor cursor(datagram.payload);
  // Exporters disagree on what the header's count counts, so it is of no use.
  cursor.skip(4);
  ExportMessage message;
  message.uptime_ms = cursor.u32();
  message.stated = Timestamp(std::chrono::seconds(cursor.u32()));
  message.number = cursor.u32();
  message.feed = {datagram.source, cursor.u32(), Protocol::netflow9};
  message.sets = cursor.rest();
  if (cursor.failed()) return Outcome::malformed("the header is cut short");
  return read_message(datagram, message, feeds, buffers, sink);
}

Outcome read_ipfix(const Datagram& datagram, FeedAccess& feeds, DecodeBuffers& buffers, FlowSink& sink) {
  ByteCursor cursor(datagram.payload);
  Outcome outcome;
  // A datagram should hold one message, but relays from TCP put in several.
  do {
    cursor.skip(2);
    const std::size_t length = cursor.u16();
    ExportMessage message;
    message.stated = Timestamp(std::chrono::seconds(cursor.u32()));
    message.number = cursor.u32();
    message.feed = {datagram.source, cursor.u32(), Protocol::ipfix};
    if (cursor.failed()) return Outcome::malformed("the header is cut short");
    if (length < ipfix_header_bytes || length - ipfix_header_bytes > cursor.left()) {
      return Outcome::malformed("its length is not what its header says", message.feed);
    }
    message.sets = cursor.take(length - ipfix_header_bytes);
    if (feeds.is_shared() && cursor.left() >= ipfix_header_bytes) return Outcome::needs_table();
    outcome = read_message(datagram, message, feeds, buffers, sink);
  } while (outcome.result == Outcome::DecodeResult::decoded && cursor.left() >= ipfix_header_bytes &&
           load16(cursor.rest().data()) == ipfix_version);
  return outcome;
}

}  // namespace lacuna::wire
