#include "ingest/wire/decoder.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "core/prefetch.hpp"
#include "ingest/wire/feed.hpp"
#include "ingest/wire/observers.hpp"
#include "ingest/wire/protocols.hpp"
#include "ingest/wire/saved.hpp"

namespace lacuna::wire {
namespace {

constexpr std::size_t cache_line_bytes = 64;

std::string_view why_unrecognised(std::uint32_t first_word) {
  const std::uint32_t version = first_word >> 16U;
  if (version == 1 || version == 7 || version == 8)
    return "it looks like NetFlow v1, v7 or v8; export v9 instead";
  if (first_word == 2 || first_word == 4) return "it looks like sFlow v2 or v4; export v5 instead";
  return "it is not NetFlow v5 or v9, IPFIX or sFlow v5";
}

// Empty if the datagram is of no known protocol.
std::optional<Outcome> read_datagram(const Datagram& datagram, FeedAccess& feeds, DecodeBuffers& buffers,
                                     FlowSink& sink) {
  // Each length in a datagram says where to read next, so its cache lines would otherwise load one by one.
  if (!datagram.payload.empty()) prefetch(datagram.payload.front(), datagram.payload.size());
  const std::uint32_t first_word = ByteCursor(datagram.payload).u32();
  const std::uint32_t version = first_word >> 16U;
  if (version == ipfix_version) return read_ipfix(datagram, feeds, buffers, sink);
  if (version == netflow9_version) return read_netflow9(datagram, feeds, buffers, sink);
  if (version == netflow5_version) return read_netflow5(datagram, feeds, buffers.draft, sink);
  if (first_word == sflow_version) return read_sflow(datagram, feeds, buffers.draft, sink);
  return std::nullopt;
}

}  // namespace

struct Decoder::State {
  explicit State(DecoderOptions options)
      : feeds(std::move(options)), observers(feeds.shared().options.limits.logged_flow_minutes) {}

  void refuse(std::uint64_t& count, Address source, std::string_view cause) {
    ++count;
    totals.refused_source = source;
    totals.refused_cause = cause;
  }

  void count(const Outcome& outcome, Address source) {
    if (outcome.result == Outcome::DecodeResult::over_feed_limit)
      refuse(totals.over_feed_limit, source, outcome.cause);
    if (outcome.result != Outcome::DecodeResult::malformed) return;
    refuse(totals.malformed, source, outcome.cause);
    if (Feed* feed = outcome.feed ? feeds.find(*outcome.feed) : nullptr) feed->count_malformed(outcome.cause);
  }

  FeedTable feeds;
  Observers observers;
  DecodeBuffers buffers;
  DecoderHealth totals;
  std::mutex totals_mutex;  // while threads share the decoder
  alignas(cache_line_bytes) std::atomic<std::uint64_t> shared_datagrams = 0;
};

Decoder::Decoder(DecoderOptions options) : state_(std::make_unique<State>(std::move(options))) {}
Decoder::~Decoder() = default;
Decoder::Decoder(Decoder&&) noexcept = default;
Decoder& Decoder::operator=(Decoder&&) noexcept = default;

void Decoder::configure(DecoderOptions options) {
  state_->feeds.configure(std::move(options));
}

void Decoder::decode(const Datagram& datagram, FlowSink& sink) {
  State& state = *state_;
  ++state.totals.datagrams;
  if (!state.feeds.allows(datagram.source)) {
    return state.refuse(state.totals.not_allowed, datagram.source, "its source is not on the allow-list");
  }
  FeedAccess access(state.feeds, FeedAccess::Mode::exclusive);
  if (const std::optional<Outcome> outcome = read_datagram(datagram, access, state.buffers, sink))
    return state.count(*outcome, datagram.source);
  state.refuse(state.totals.unrecognised, datagram.source,
               why_unrecognised(ByteCursor(datagram.payload).u32()));
}

bool Decoder::decode_shared(const Datagram& datagram, DecodeBuffers& buffers, FlowSink& sink) {
  State& state = *state_;
  if (!state.feeds.allows(datagram.source)) return false;
  FeedAccess access(state.feeds, FeedAccess::Mode::shared);
  const Outcome outcome = read_datagram(datagram, access, buffers, sink).value_or(Outcome::needs_table());
  // No reader changes anything before it has its feed.
  if (!access.holds_feed() || outcome.result == Outcome::DecodeResult::needs_table) return false;
  state.shared_datagrams.fetch_add(1, std::memory_order_relaxed);
  if (outcome.result == Outcome::DecodeResult::decoded) return true;
  const std::scoped_lock lock(state.totals_mutex);
  state.count(outcome, datagram.source);
  return true;
}

void Decoder::accept(const LoggedFlow& logged, FlowSink& sink) {
  Feed* const feed = state_->feeds.find_or_add({logged.exporter, 0, Protocol::flow_log}, logged.exporter);
  if (feed == nullptr) return state_->count(Outcome::over_feed_limit(), logged.exporter);
  Draft& draft = state_->buffers.draft;
  draft.begin({.arrival = logged.arrival});
  Flow& flow = draft.flows.emplace_back(logged.flow);
  const bool has_rate = flow.rate_source == RateSource::announced;
  const Rate rate = feed->choose_rate(feed->check_rate(has_rate ? flow.sampling_rate : 0));
  flow.sampling_rate = rate.value;
  flow.rate_source = rate.source;
  flow.last = std::min(flow.last, logged.arrival);
  flow.first = std::min(flow.first, flow.last);
  if (logged.observer != 0) state_->observers.keep_new(logged, flow);
  draft.counters.count_record(flow.bytes, flow.packets, rate.value);
  if (flow.reverse) draft.counters.contents.flow_records = 0;
  if ((flow.bytes | flow.packets) == 0) draft.flows.clear();
  feed->close_logged(draft, sink);
}

void Decoder::expire(Timestamp now) {
  state_->totals.expired_feeds += state_->feeds.expire(now);
}

DecoderHealth Decoder::health() const {
  DecoderHealth health = state_->totals;
  health.datagrams += state_->shared_datagrams;
  health.forgotten_connections = state_->feeds.shared().connections.forgotten();
  health.unchecked_logged_flows = state_->observers.unchecked();
  for (const Feed* feed : state_->feeds.sorted()) {
    if (feed->heard()) health.feeds.push_back(feed->health());
  }
  return health;
}

std::string Decoder::save() const {
  return save_feeds(state_->feeds);
}

std::uint64_t Decoder::revision() const {
  return state_->feeds.shared().revision;
}

void Decoder::restore(std::string_view saved) {
  restore_feeds(saved, state_->feeds);
}

}  // namespace lacuna::wire
