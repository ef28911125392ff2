// All that the decoder knows of one feed, and the table of feeds. The protocols' readers work on these.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ingest/wire/bytes.hpp"
#include "ingest/wire/clock.hpp"
#include "ingest/wire/connections.hpp"
#include "ingest/wire/flow.hpp"
#include "ingest/wire/health.hpp"
#include "ingest/wire/long_flows.hpp"
#include "ingest/wire/options.hpp"
#include "ingest/wire/quota.hpp"
#include "ingest/wire/sampling.hpp"
#include "ingest/wire/sequence.hpp"
#include "ingest/wire/templates.hpp"

namespace lacuna::wire {

// A batch in the making. Nothing in it counts until the whole datagram has been read.
struct Draft {
  struct Counters {
    Contents contents;
    std::uint64_t bytes = 0;
    std::uint64_t packets = 0;
    double scaled_bytes = 0;
    std::uint32_t untimed = 0;
    std::uint32_t unrated = 0;
    std::uint32_t non_ip = 0;
    std::uint32_t without_bytes = 0;
    std::uint64_t sampler_drops = 0;

    void count_record(std::uint64_t record_bytes, std::uint64_t record_packets, double rate) {
      ++contents.flow_records;
      bytes += record_bytes;
      packets += record_packets;
      scaled_bytes += static_cast<double>(record_bytes) * rate;
    }
  };

  void begin(const ExportTime& export_time) {
    time = export_time;
    counters = {};
    flows.clear();
    interfaces.clear();
  }

  // Copying takes a few wide moves, where compilers clear a Flow with a slow string instruction.
  [[gnu::flatten]] Flow& add_flow() { return flows.emplace_back(blank); }

  Flow blank;
  ExportTime time;
  Counters counters;
  std::vector<Flow> flows;
  std::vector<InterfaceName> interfaces;
};

class Feed;

// The records in a datagram that a relay has passed on for one exporter.
struct RelayedDraft {
  Feed* feed = nullptr;
  Draft draft;
};

// An exporter that has named itself in an options record, and the source port that this came from.
struct Sender {
  Address exporter;
  std::uint16_t port = 0;

  bool operator==(const Sender&) const = default;
};

// The options, limits and tables that all feeds share.
struct SharedState {
  DecoderOptions options;
  Quota template_bytes;
  Quota waiting_bytes;
  Quota rates;
  Connections connections;
  std::mutex connections_mutex;
  std::atomic<std::uint64_t> revision = 0;
};

class Feed {
 public:
  // `device_rates` are shared by the domains of one exporter.
  Feed(const FeedKey& key, Address source, SharedState& shared, std::shared_ptr<RateTable> device_rates);

  const FeedKey& key() const { return health_.feed; }
  Address source() const { return source_; }
  bool heard() const { return health_.datagrams > 0; }
  bool has_own_records() const { return health_.records > 0; }
  FeedHealth health() const;
  const DecoderOptions& options() const { return shared_.options; }

  // Reads the configured rates again.
  void configure();
  // The configured rate that its flows last came under, which a restart must not lose.
  Rate last_configured() const { return before_restart_.value_or(configured_); }
  void resume_from(Rate last_configured);
  // The rate in force, given what is announced, if anything.
  Rate choose_rate(std::optional<double> announced) const {
    if (!announced || configured_.source == RateSource::overridden) return configured_;
    return {*announced, RateSource::announced};
  }
  // Returns nothing if the exporter states a rate of zero or an implausible one, and counts the latter.
  std::optional<double> check_rate(double stated) {
    if (is_plausible_rate(stated)) return stated;
    if (stated != 0) count_implausible(stated);
    return std::nullopt;
  }
  void announce_rate(RateKey key, double rate);
  const RateTable& rates() const { return rates_; }
  const RateTable& device_rates() const { return *device_rates_; }

  std::optional<Duration> active_timeout() const { return long_flows_.timeout(); }
  void announce_active_timeout(Duration timeout);

  // Whose records come from this port, if they do not say. None if no options record has told.
  Address sender_at(std::uint16_t port) const;
  void announce_sender(Sender sender);
  const std::vector<Sender>& senders() const { return senders_; }

  void define(const Template& definition, std::uint16_t port);
  // By how much an sFlow source's running count of drops has risen.
  std::uint32_t new_drops(std::uint64_t sampler, std::uint32_t drops);

  // Whether this is the last datagram over again, as mirror ports and captures on several interfaces give
  // them. It is then counted as a duplicate, and must not be read.
  bool is_copy(std::uint32_t number, Bytes records, Timestamp arrival);
  // Begins the draft of a numbered datagram. Returns whether the exporter has restarted.
  bool open(Draft& draft, std::uint32_t number, const ExportTime& time);
  // Counts the draft and hands it over: as the datagram last opened, as a flow log's record, or as data that
  // had been waiting.
  void close(Draft& draft, FlowSink& sink, std::span<RelayedDraft> relayed = {});
  void close_logged(Draft& draft, FlowSink& sink);
  void close_waiting(Draft& draft, FlowSink& sink);
  void count_malformed(std::string_view cause);

  // Returns whether the feed has been idle for too long.
  bool expire(Timestamp now);

  std::uint64_t restarts() const { return health_.restarts; }
  ExporterClock& clock() { return clock_; }
  TemplateStore& templates() { return templates_; }
  const TemplateStore& templates() const { return templates_; }
  WaitingSets& waiting() { return waiting_; }
  Connections::Increase report_connection(std::uint64_t key, Connections::Report kind, const Counts& counts,
                                          Timestamp time) {
    const std::scoped_lock lock(shared_.connections_mutex);
    return shared_.connections.report(key, kind, counts, time);
  }
  std::mutex& mutex() { return mutex_; }

 private:
  void count_implausible(double rate);
  void count_datagram(Timestamp arrival);
  void correct_flows(Draft& draft);
  Batch count_records(Draft& draft);

  std::mutex mutex_;  // for FeedAccess
  SharedState& shared_;
  Address source_;
  FeedHealth health_;
  std::optional<Timestamp> idle_since_;

  Rate configured_;
  std::optional<Rate> before_restart_;  // if it differs, until the next flow
  RateTable rates_;
  std::shared_ptr<RateTable> device_rates_;
  double new_rate_ = 0;              // announced since the last batch, for something that had none
  bool gave_unrated_flows_ = false;  // since the last new rate
  bool gave_announced_flows_ = false;
  bool reconfigured_ = false;  // since the last batch, in a way that changes its flows' rate

  ExporterClock clock_;
  LongFlows long_flows_;
  RecentLongest export_delay_;
  SequenceTracker sequence_;
  std::uint32_t opened_number_ = 0;
  bool opened_restart_ = false;
  std::uint64_t last_fingerprint_ = 0;
  std::uint64_t copies_ = 0;
  std::unordered_map<std::uint64_t, std::uint32_t> drops_;
  QuotaShare drops_share_;

  TemplateStore templates_;
  WaitingSets waiting_;
  std::vector<Sender> senders_;  // the newest last
};

class FeedTable {
 public:
  explicit FeedTable(DecoderOptions options);
  FeedTable(const FeedTable&) = delete;
  FeedTable& operator=(const FeedTable&) = delete;

  void configure(DecoderOptions options);
  bool allows(Address source) const;
  // Flow logs are posted, so the allow-list of datagrams' sources is not for them.
  bool may_keep(const FeedKey& key, Address source) const {
    return key.protocol == Protocol::flow_log || allows(source);
  }

  Feed* find(const FeedKey& key);
  // Returns null if there are too many feeds.
  Feed* find_or_add(const FeedKey& key, Address source);
  // Returns how many feeds were forgotten.
  std::size_t expire(Timestamp now);

  // In the order of their keys.
  std::vector<const Feed*> sorted() const;
  const SharedState& shared() const { return shared_; }

 private:
  template <class Predicate>
  std::size_t forget_if(Predicate predicate);

  SharedState shared_;  // first, since the feeds hold shares of its quotas
  std::unordered_map<FeedKey, Feed, FeedKeyHash> feeds_;
  std::map<Address, std::size_t> feeds_of_source_;
  std::map<Address, std::weak_ptr<RateTable>> device_rates_;
};

// How one datagram gets at its feed. While threads share the table, it may use only one feed that is already
// there, and holds that feed's lock from then on. All that it can change beyond that feed is safe for
// threads.
class FeedAccess {
 public:
  enum class Mode : std::uint8_t { exclusive, shared };

  FeedAccess(FeedTable& table, Mode mode) : table_(table), mode_(mode) {}

  bool is_shared() const { return mode_ == Mode::shared; }
  bool holds_feed() const { return lock_.owns_lock(); }
  FeedTable& table() const { return table_; }

  // Returns null if there are too many feeds, or if the table is shared and lacks this one.
  Feed* open(const FeedKey& key, Address source) {
    if (!is_shared()) return table_.find_or_add(key, source);
    Feed* const feed = table_.find(key);
    if (feed != nullptr) lock_ = std::unique_lock(feed->mutex());
    return feed;
  }

 private:
  FeedTable& table_;
  Mode mode_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace lacuna::wire
