#include "ingest/flows/collector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "ingest/flows/counter.hpp"
#include "ingest/flows/decoded.hpp"
#include "ingest/flows/naming.hpp"
#include "ingest/flows/timeline.hpp"
#include "ingest/wire/decoder.hpp"

namespace lacuna::flows {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_flow = 24h;
// A recording with fewer bins or datagrams than these is too short to show how a feed usually behaves.
constexpr std::int64_t short_recording_bins = 3;
constexpr std::uint64_t short_recording_datagrams = 12;
constexpr std::size_t most_notices = 100;
constexpr Duration expiry_interval = 1s;
// Threads read the wall clock a moment apart, so a live arrival may seem this much older than the last.
constexpr Duration live_disorder = 1s;
// The operator is told of a leap of the wall clock that is being ignored, if it is longer than this.
constexpr Duration notable_leap = 1h;
// Before any bin that a timestamp can name, and far from overflow.
constexpr BinIndex before_any_bin{std::numeric_limits<std::int32_t>::min()};

Duration disorder_in(Mode mode, const Timing& timing) {
  if (mode == Mode::live) return live_disorder;
  return mode == Mode::replay ? std::max(timing.lateness, timing.grid.width) + timing.grid.width
                              : Duration::max();
}

wire::Datagram dated(const wire::Datagram& datagram, Timestamp arrival) {
  return {datagram.payload, datagram.source, datagram.source_port, arrival};
}

struct FeedActivity {
  Timestamp last_heard;
  std::optional<Reception> datagrams;  // for a feed of datagrams
  LogReception log;                    // for a feed from a flow log
  float share = 0;                     // of its records that arrived for the last closed bin
  BinIndex rescaled_until =
      before_any_bin;  // the first bin that lies wholly after a correction of its sampling rate
};

}  // namespace

struct Collector::State final : wire::FlowSink {
  State(const Timing& given_timing, const Options& options, Mode given_mode)
      : timing(given_timing),
        mode(given_mode),
        idle_expiry(options.decoder.idle_expiry),
        decoder(options.decoder),
        naming(options, mode == Mode::hindsight),
        counter(timing, naming.options(), [this](std::string notice) { notify(std::move(notice)); }),
        timeline(disorder_in(mode, timing)),
        sockets(timing) {
    if (options.as_database) as_numbering.emplace(options.as_database);
  }

  void notify(std::string notice) {
    const std::scoped_lock lock(notices_mutex);
    if (notices.size() < most_notices) notices.push_back(std::move(notice));
  }

  void take(const wire::Batch& batch) override {
    naming.hear(batch.interfaces);
    if (!as_numbering) return count(batch, arrival);
    numbered.assign(batch.flows.begin(), batch.flows.end());
    as_numbering->complete(numbered);
    wire::Batch whole = batch;
    whole.flows = numbered;
    count(whole, arrival);
  }

  void count(const wire::Batch& batch, Timestamp datagram_arrival) {
    const Timestamp now = batch.feed.protocol == wire::Protocol::flow_log ? batch.arrival : datagram_arrival;
    hear(batch, now);
    counter.count(batch, first_open_at(now));
  }

  BinIndex first_open_at(Timestamp now) const {
    return std::max(first_open, timing.grid.bin_of(now - timing.lateness - longest_flow));
  }

  void hear(const Decoded& decoded) {
    naming.hear(decoded.interfaces);
    for (const wire::Batch& batch : decoded.batches) hear(batch, decoded.arrival);
    if (live)
      sockets.add(decoded.arrival, static_cast<double>(decoded.datagrams),
                  static_cast<double>(decoded.drops));
  }

  void hear(const wire::Batch& batch, Timestamp now) {
    FeedActivity& feed = feeds[batch.feed];
    feed.last_heard = std::max(feed.last_heard, now);
    if (batch.rescaled) feed.rescaled_until = timing.grid.bin_of(now) + 1;
    if (batch.feed.protocol == wire::Protocol::flow_log) {
      feed.log.add(batch);
    } else {
      if (!feed.datagrams) feed.datagrams.emplace(timing, now);
      feed.datagrams->add(batch, now);
      datagrams += batch.was_waiting ? 0 : 1;
      go_live(now);
    }
    recording = {std::min(recording.from, now), std::max(recording.to, now)};
    records += batch.records;
  }

  // Under a new mapping, the bins that are open are incomplete.
  void reconfigure_counter(Timestamp now) {
    if (counter.configure(naming.options()) && live) last_remapped = timing.grid.bin_of(now);
  }

  void follow_names(Timestamp now) {
    if (!naming.has_news() || std::chrono::abs(now - last_naming) < expiry_interval) return;
    last_naming = now;
    naming.update();
    reconfigure_counter(now);
  }

  // Stops at a datagram that needs the whole decoder, such as a new template, and returns those that are
  // left.
  std::span<const wire::Datagram> decode_shared(std::span<const wire::Datagram> rest,
                                                const std::function<Timestamp()>& clock, Decoded& decoded) {
    const std::shared_lock decoding(decoding_mutex);
    {
      // Read under the lock, or a thread that was held up would look like a clock that was set back.
      const std::scoped_lock lock(timeline_mutex);
      decoded.arrival = place(clock());
    }
    while (!rest.empty() &&
           decoder.decode_shared(dated(rest.front(), decoded.arrival), decoded.buffers, decoded))
      rest = rest.subspan(1);
    if (rest.empty()) finish_decoding(decoded);
    return rest;
  }

  void decode_alone(std::span<const wire::Datagram> rest, Decoded& decoded) {
    const std::scoped_lock decoding(decoding_mutex);
    for (const wire::Datagram& datagram : rest) decoder.decode(dated(datagram, decoded.arrival), decoded);
    finish_decoding(decoded);
    expire_idle(timeline.now());
  }

  void finish_decoding(Decoded& decoded) {
    if (decoded.batches.empty()) return;
    decoded.finish();
    if (as_numbering) {
      const std::scoped_lock lock(numbering_mutex);
      as_numbering->complete(decoded.flows);
    }
    const std::scoped_lock lock(timeline_mutex);
    hold_timeline();
  }

  // Returns false, having counted nothing, if the flows need the whole counter.
  bool count_shared(Decoded& decoded) {
    const std::shared_lock counting(counting_mutex);
    if (!live || !counter.can_share(decoded.batches)) return false;
    std::unique_lock lock(hearing_mutex);
    hear(decoded);
    lock.unlock();
    counter.count_shared(decoded.batches, decoded.flows, first_open_at(decoded.arrival), decoded.workspace);
    return true;
  }

  void finish_counting(Timestamp now) {
    counter.settle();
    follow_names(now);
  }

  // Bins that a backfill left open stay open until the bin clock next advances.
  void go_live(Timestamp now) {
    if (mode == Mode::hindsight || live) return;
    live = true;

    if (!counter.surveying_since() && !counter.bins().first_from(before_any_bin)) {
      first_open = std::max(first_open, timing.grid.bin_of(now - timing.lateness));
    }
  }

  // Until the collector is live, the clock may yet be set for the first time.
  void hold_timeline() {
    if (mode == Mode::live) timeline.ignore_leaps();
  }

  Timestamp place(Timestamp wall) {
    const Duration lead = timeline.lead();
    const Timestamp time = timeline.place(wall);
    if (timeline.lead() > lead) {
      notify(fmt::format(
          "the time went back to {}. Bins carry on from {}, and are dated ahead of it by the difference",
          format_time(wall), format_time(time)));
    }
    return time;
  }

  void expire_idle(Timestamp now) {
    if (std::chrono::abs(now - last_expiry) < expiry_interval) return;
    last_expiry = now;
    decoder.expire(now);
  }

  void forget_idle_feeds(BinIndex closed) {
    const Timestamp long_ago = timing.grid.start_of(closed) - idle_expiry;
    for (auto feed = feeds.begin(); feed != feeds.end();) {
      if (feed->second.last_heard >= long_ago) {
        ++feed;
        continue;
      }
      const wire::Address exporter = feed->first.exporter;
      feed = feeds.erase(feed);
      const auto sibling = feeds.lower_bound({exporter});
      if (sibling == feeds.end() || sibling->first.exporter != exporter) counter.forget(exporter);
    }
  }

  // A short recording has nothing to estimate losses from, and its sequence numbers often jump, so its totals
  // are taken as they are.
  bool is_short_recording() const {
    return recording.to - recording.from < short_recording_bins * timing.grid.width ||
           (datagrams > 0 && datagrams < short_recording_datagrams);
  }

  FeedDelivery delivery_in(const wire::FeedKey& key, FeedActivity& feed, BinIndex index, bool has_flows) {
    const Period bin{timing.grid.start_of(index), timing.grid.end_of(index)};
    const bool hindsight = mode == Mode::hindsight;
    if (hindsight && is_short_recording()) return {.heard = 1};
    if (feed.datagrams) {
      return feed.datagrams->delivery_in(bin, has_flows, timeline.now(), sockets,
                                         hindsight ? std::optional(recording) : std::nullopt);
    }
    const bool too_soon = live && timing.lateness < 2 * timing.grid.width;
    return feed.log.delivery_in(bin, has_flows, too_soon || counter.bins().holds(index + 1, key), hindsight);
  }

  SealedBin seal(BinIndex index) {
    SealedBin sealed = counter.close(index);
    sealed.names = naming.names(sealed.bin.nodes);
    std::vector<FeedBin> filled = std::exchange(sealed.bin.feeds, {});
    auto next = filled.begin();
    for (auto& [key, feed] : feeds) {
      const bool has_flows = next != filled.end() && next->feed == key;
      FeedBin bin = has_flows ? std::move(*next++) : FeedBin{.feed = key, .heard = 1};
      const FeedDelivery delivery = delivery_in(key, feed, index, has_flows);
      bin.exporter = counter.name_of(key.exporter);
      bin.heard *= index <= last_remapped ? std::min(delivery.heard, partly_heard) : delivery.heard;
      bin.arrived = delivery.arrived;
      bin.unrated &= key.protocol == wire::Protocol::netflow9 || key.protocol == wire::Protocol::ipfix;
      bin.rescaled = index <= feed.rescaled_until;
      feed.share = bin.heard * bin.arrived;
      sealed.bin.feeds.push_back(std::move(bin));
    }
    sockets.forget_before(timing.grid.end_of(index));
    forget_idle_feeds(index);
    return sealed;
  }

  // A run of bins in which nobody was heard is left out but for its last, so no jump in time costs its span.
  void close_before(BinIndex limit, std::vector<SealedBin>& closed) {
    counter.end_survey();
    const auto held_from = [&](BinIndex bin) { return counter.bins().first_from(bin).value_or(limit); };
    const auto next_from = [&](BinIndex bin) {
      return live ? std::max(bin, std::min(held_from(bin), limit - 1)) : held_from(bin);
    };
    for (BinIndex index = in_heard_run ? first_open : next_from(first_open); index < limit;) {
      const bool wanted = next_from(index) == index;
      SealedBin sealed = seal(index);
      first_open = index + 1;
      in_heard_run =
          std::ranges::any_of(sealed.bin.feeds, [](const FeedBin& feed) { return feed.heard > 0; });
      if (wanted || in_heard_run) closed.push_back(std::move(sealed));
      index = in_heard_run ? first_open : next_from(first_open);
    }
  }

  Timing timing;
  Mode mode;
  Duration idle_expiry;
  std::vector<std::string> notices;
  wire::Decoder decoder;
  std::optional<mapping::AsNumbering> as_numbering;
  std::vector<wire::Flow> numbered;
  Naming naming;
  FlowCounter counter;
  Timeline timeline;
  std::shared_mutex decoding_mutex;  // receiving threads share each of these two in turn
  std::shared_mutex counting_mutex;
  std::mutex timeline_mutex;  // these four are for threads that share one of those
  std::mutex numbering_mutex;
  std::mutex hearing_mutex;
  std::mutex notices_mutex;
  LossLog sockets;
  std::map<wire::FeedKey, FeedActivity> feeds;

  Timestamp arrival;  // of the datagram that is being decoded
  Timestamp last_expiry;
  Timestamp last_naming;
  Timestamp last_posted;
  Period recording{Timestamp::max(), Timestamp()};
  std::uint64_t datagrams = 0;  // that could be decoded
  std::uint64_t records = 0;

  bool live = false;
  bool in_heard_run = false;  // somebody was heard in the bin before the first open one
  bool told_over_limit = false;
  bool told_of_leap = false;
  BinIndex first_open = before_any_bin;
  BinIndex last_remapped = before_any_bin;
};

Collector::Collector(const Timing& timing, const Options& options, Mode mode)
    : state_(std::make_unique<State>(timing, options, mode)) {}

Collector::~Collector() = default;

void Collector::configure(const Options& options) {
  State& state = *state_;
  state.decoder.configure(options.decoder);
  state.as_numbering.reset();
  if (options.as_database) state.as_numbering.emplace(options.as_database);
  state.naming.configure(options);
  state.reconfigure_counter(state.timeline.now());
}

void Collector::name_interfaces(std::span<const wire::InterfaceName> names) {
  state_->naming.hear(names);
  if (!state_->naming.has_news()) return;
  state_->naming.update();
  state_->reconfigure_counter(state_->timeline.now());
}

void Collector::receive(std::span<const wire::Datagram> datagrams) {
  State& state = *state_;
  for (const wire::Datagram& datagram : datagrams) {
    state.arrival = state.place(datagram.arrival);
    state.decoder.decode(dated(datagram, state.arrival), state);
    if (!state.live) continue;
    state.sockets.add(state.arrival, 1, 0);
    state.hold_timeline();
  }
  state.finish_counting(state.timeline.now());
  state.expire_idle(state.timeline.now());
}

bool Collector::receive_shared(std::span<const wire::Datagram> datagrams, std::uint64_t drops,
                               const std::function<Timestamp()>& clock, Decoded& decoded) {
  State& state = *state_;
  decoded.clear();
  decoded.datagrams = datagrams.size();
  decoded.drops = drops;
  if (const auto rest = state.decode_shared(datagrams, clock, decoded); !rest.empty())
    state.decode_alone(rest, decoded);
  if (state.count_shared(decoded)) return true;
  const Lock held = lock();
  state.hear(decoded);
  for (const wire::Batch& batch : decoded.batches)
    state.counter.count(batch, state.first_open_at(decoded.arrival));
  if (decoded.datagrams > 0) state.finish_counting(decoded.arrival);
  return false;
}

// One after the other, since under a heavy load both are seldom free at once.
Collector::Lock Collector::lock() {
  return {std::unique_lock(state_->decoding_mutex), std::unique_lock(state_->counting_mutex)};
}

ingest::Receipt Collector::post(const wire::LoggedFlow& logged, Timestamp now) {
  State& state = *state_;
  const Timing& timing = state.timing;
  state.last_posted = now = state.timeline.tick(now);
  if (std::max(logged.arrival, logged.flow.last) > now + std::max(timing.lateness, timing.grid.width)) {
    ++state.records;
    state.counter.count_stray(logged.flow);
    return {.stray = 1};
  }
  if (logged.arrival >= timing.grid.start_of(timing.grid.bin_of(now - timing.lateness))) state.go_live(now);
  if (state.live) state.hold_timeline();
  read(logged);
  const bool late = logged.flow.last < timing.grid.start_of(state.first_open);
  return late ? ingest::Receipt{.late = 1} : ingest::Receipt{.accepted = 1};
}

void Collector::read(const wire::LoggedFlow& logged) {
  state_->decoder.accept(logged, *state_);
  state_->counter.settle();
}

ingest::Watermark Collector::watermark(Timestamp now) {
  State& state = *state_;
  now = state.timeline.tick(now);
  if (!state.live) {
    if (state.feeds.empty()) return ingest::Idle{};
    return ingest::Backfill{now, state.recording.to, now - state.last_posted};
  }
  const bool has_leapt = state.timeline.ignored_leap() > notable_leap;
  if (!std::exchange(state.told_of_leap, has_leapt) && has_leapt) {
    state.notify(
        fmt::format("the time leapt ahead to {}. Bins carry on from {}, and follow it in an hour if it stays",
                    format_time(now + state.timeline.ignored_leap()), format_time(now)));
  }
  state.expire_idle(now);
  state.follow_names(now);
  // The automatic mapping is chosen from a whole bin's worth of flows, late ones included.
  const auto survey_began = state.counter.surveying_since();
  if (survey_began && now - *survey_began < state.timing.lateness + state.timing.grid.width) {
    return ingest::Idle{};
  }
  return ingest::Live{now, state.first_open};
}

std::optional<BinIndex> Collector::last_held_before(BinIndex limit) {
  state_->counter.end_survey();
  return state_->counter.bins().last_before(limit);
}

std::vector<SealedBin> Collector::close_through(BinIndex last) {
  State& state = *state_;
  std::vector<SealedBin> closed;
  if (last < state.first_open) return closed;
  state.timeline.begin_no_earlier_than(state.timing.grid.start_of(last));
  if (const auto newest = state.live ? last : last_held_before(last + 1))
    state.close_before(*newest + 1, closed);
  state.in_heard_run &= state.first_open == last + 1;
  state.first_open = last + 1;
  return closed;
}

std::vector<SealedBin> Collector::close_if_crowded() {
  State& state = *state_;
  std::vector<SealedBin> closed;
  while (state.counter.bins().is_crowded()) {
    const auto oldest = state.counter.bins().first_from(before_any_bin);
    if (!oldest || state.timing.grid.end_of(*oldest) + state.timing.lateness > state.recording.to) break;
    state.close_before(*oldest + 1, closed);
  }
  return closed;
}

std::vector<SealedBin> Collector::flush() {
  const auto last = last_held_before(BinIndex{std::numeric_limits<std::int64_t>::max()});
  return last ? close_through(*last) : std::vector<SealedBin>();
}

std::vector<SealedBin> Collector::open_bins() {
  FlowCounter& counter = state_->counter;
  std::vector<SealedBin> bins;
  for (auto bin = counter.bins().first_from(before_any_bin); bin; bin = counter.bins().first_from(*bin + 1)) {
    SealedBin& sealed = bins.emplace_back(counter.peek(*bin));
    sealed.names = state_->naming.names(sealed.bin.nodes);
    std::erase_if(sealed.bin.feeds, [&](const FeedBin& feed) {
      const auto known = state_->feeds.find(feed.feed);
      return known != state_->feeds.end() && state_->first_open <= known->second.rescaled_until;
    });
  }
  return bins;
}

Health Collector::health() const {
  State& state = *state_;
  Health health{.records = state.records,
                .bytes = state.counter.bytes(),
                .matches = state.counter.matches(),
                .datagrams = state.decoder.health(),
                .exporters = state.counter.exporters(),
                .nodes = state.counter.nodes()->size(),
                .lateness = state.timing.lateness,
                .clock_lead = state.timeline.lead() - state.timeline.ignored_leap(),
                .interfaces = state.naming.directory()};
  // A feed that has sent nothing but malformed datagrams, or was only restored, is news to the counter.
  std::map<wire::Address, ExporterHealth> exporters;
  for (ExporterHealth& exporter : health.exporters) exporters[exporter.address] = std::move(exporter);
  for (wire::FeedHealth& feed : std::exchange(health.datagrams.feeds, {})) {
    const wire::Address address = feed.feed.exporter;
    const auto exporter =
        exporters.try_emplace(address, ExporterHealth{address, state.counter.name_of(address)});
    exporter.first->second.feeds.push_back(std::move(feed));
  }
  for (const auto& [key, feed] : state.feeds) {
    float& heard = exporters[key.exporter].heard;
    heard = std::max(heard, feed.share);
  }
  health.exporters.clear();
  for (auto& [address, exporter] : exporters) health.exporters.push_back(std::move(exporter));
  return health;
}

std::vector<std::string> Collector::take_notices() {
  if (state_->counter.has_overflowed() && !std::exchange(state_->told_over_limit, true)) {
    state_->notify(
        "the open bins are full, and flows were left out. Map to fewer nodes, or lower window.lateness");
  }
  return std::exchange(state_->notices, {});
}

wire::Decoder& Collector::decoder() {
  return state_->decoder;
}

const mapping::Choice* Collector::choice() const {
  return state_->counter.choice();
}

void Collector::restore(const mapping::Choice& choice) {
  state_->counter.restore(choice);
}

}  // namespace lacuna::flows
