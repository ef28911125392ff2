#include "ingest/wire/feed.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "ingest/wire/plausibility.hpp"

namespace lacuna::wire {
namespace {

// A mirror port's copy of a datagram arrives within this time of the original.
constexpr Duration most_copy_delay = std::chrono::seconds(1);
// No one feed may take the room of all the others, so it takes this many to use up the room for templates.
constexpr std::size_t feeds_to_fill_templates = 16;
constexpr std::size_t most_senders = 256;  // behind one relay, in one domain

double configured_rate(const DecoderOptions& options, Address exporter, double ExporterRates::* which) {
  const ExporterRates* best = nullptr;
  for (const ExporterRates& rates : options.rates) {
    if (rates.*which <= 0 || !rates.exporters.contains(exporter)) continue;
    if (best == nullptr || rates.exporters.bits >= best->exporters.bits) best = &rates;
  }
  return best == nullptr ? 0 : best->*which;
}

// Hashing the two ends is enough, since a copy must also have the same number and the same length.
std::uint64_t fingerprint_of(std::uint32_t number, Bytes records) {
  constexpr std::size_t end_bytes = 48;
  const std::size_t words = std::min(records.size(), end_bytes) / 8;
  std::uint64_t hash = std::uint64_t{number} << 32U | records.size();
  for (std::size_t word = 0; word < words; ++word) {
    hash = std::rotl(hash, 13) + load_native<std::uint64_t>(&records[8 * word]);
    hash = std::rotl(hash, 13) ^ load_native<std::uint64_t>(&records[records.size() - 8 * word - 8]);
  }
  return hash;
}

}  // namespace

Feed::Feed(const FeedKey& key, Address source, SharedState& shared, std::shared_ptr<RateTable> device_rates)
    : shared_(shared),
      source_(source),
      health_{.feed = key},
      rates_(shared.rates),
      device_rates_(std::move(device_rates)),
      sequence_(key.protocol),
      drops_share_(shared.rates),
      templates_(shared.template_bytes, key.protocol == Protocol::ipfix),
      waiting_(shared.waiting_bytes) {
  configure();
}

FeedHealth Feed::health() const {
  FeedHealth health = health_;
  health.lost_records = sequence_.lost_records();
  health.duplicates = sequence_.duplicates() + copies_;
  health.erratic_sequence = sequence_.erratic();
  health.templates = templates_.entries().size();
  health.missing_templates = waiting_.wanted_templates();
  health.sets_without_template = waiting_.added();
  health.sets_dropped = waiting_.dropped();
  health.skew = clock_.skew();
  health.export_delay = export_delay_.value();
  return health;
}

void Feed::configure() {
  const DecoderOptions& options = shared_.options;
  const double overriding = configured_rate(options, key().exporter, &ExporterRates::override_rate);
  const double own_default = configured_rate(options, key().exporter, &ExporterRates::default_rate);
  const double fallback = own_default > 0 ? own_default : options.default_rate;
  const Rate before = std::exchange(configured_, {});
  if (fallback > 0) configured_ = {fallback, RateSource::fallback};
  if (overriding > 0) configured_ = {overriding, RateSource::overridden};
  if (configured_ != before) ++shared_.revision;
  const bool was_announced = health_.rate_source == RateSource::announced;
  const bool lifted = before.source == RateSource::overridden && overriding <= 0;
  reconfigured_ |=
      health_.records > 0 &&
      (lifted || ((!was_announced || overriding > 0) && configured_.value != health_.sampling_rate));
}

void Feed::resume_from(Rate last_configured) {
  if (last_configured != configured_) before_restart_ = last_configured;
}

void Feed::count_implausible(double rate) {
  ++health_.implausible_rates;
  health_.implausible_rate = std::isfinite(rate) ? rate : 0;
}

void Feed::announce_rate(RateKey key, double rate) {
  using enum RateChange;
  // Routers with a domain for each line card often announce their samplers in only one.
  if (key.scope == Scope::sampler || key.scope == Scope::system) device_rates_->set(key, rate);
  const RateChange change = rates_.set(key, rate);
  if (change == refused) ++health_.rates_refused;
  if (change == added || change == altered) ++shared_.revision;
  if (change == added) new_rate_ = rate;
}

void Feed::announce_active_timeout(Duration timeout) {
  const auto before = active_timeout();
  long_flows_.assume_timeout(timeout);
  if (active_timeout() != before) ++shared_.revision;
}

// Some exporters change their port all the time, so a lone sender has them all.
Address Feed::sender_at(std::uint16_t port) const {
  if (senders_.size() == 1) return senders_.front().exporter;
  const auto found = std::ranges::find(senders_, port, &Sender::port);
  return found == senders_.end() ? Address() : found->exporter;
}

void Feed::announce_sender(Sender sender) {
  if (sender_at(sender.port) == sender.exporter) return;
  std::erase_if(senders_, [&](const Sender& old) {
    return old.port == sender.port || old.exporter == sender.exporter;
  });
  if (senders_.size() == most_senders) senders_.erase(senders_.begin());
  senders_.push_back(sender);
  ++shared_.revision;
}

void Feed::define(const Template& definition, std::uint16_t port) {
  const std::size_t before = templates_.entries().size();
  const auto change = templates_.define(definition, port, shared_.options.limits.templates_per_feed);
  if (change == TemplateChange::refused) ++health_.templates_refused;
  if (change == TemplateChange::changed || templates_.entries().size() != before) ++shared_.revision;
}

std::uint32_t Feed::new_drops(std::uint64_t sampler, std::uint32_t drops) {
  const auto known = drops_.find(sampler);
  if (known == drops_.end()) {
    if (drops_share_.take(1)) drops_.emplace(sampler, drops);
    return 0;
  }
  const std::int32_t rise = wrapped_difference(drops, known->second);
  // A count that fell a little is from a datagram that was overtaken; one that fell far was reset.
  const bool reset = rise < 0 && drops < known->second / 2;
  if (rise > 0 || reset) known->second = drops;
  return std::max(rise, 0);
}

// Where the numbers do not advance as they should, two datagrams that look alike may report different
// traffic.
bool Feed::is_copy(std::uint32_t number, Bytes records, Timestamp arrival) {
  const std::uint64_t fingerprint = fingerprint_of(number, records);
  const bool same = std::exchange(last_fingerprint_, fingerprint) == fingerprint;
  const bool copy = same && sequence_.is_orderly() && arrival - health_.last_seen < most_copy_delay;
  copies_ += copy ? 1 : 0;
  return copy;
}

bool Feed::open(Draft& draft, std::uint32_t number, const ExportTime& time) {
  draft.begin(time);
  opened_number_ = number;
  opened_restart_ = sequence_.shows_restart(number, time);
  if (opened_restart_) {
    clock_.forget_boot();
    templates_.mark_unconfirmed();
    drops_share_.give_back(drops_.size());
    drops_.clear();
  }
  return opened_restart_;
}

void Feed::close(Draft& draft, FlowSink& sink, std::span<RelayedDraft> relayed) {
  Contents contents = draft.counters.contents;
  for (const RelayedDraft& part : relayed) contents.flow_records += part.draft.counters.contents.flow_records;
  health_.relayed_records += contents.flow_records - draft.counters.contents.flow_records;
  health_.restarts += opened_restart_ ? 1 : 0;
  const std::int64_t lost = sequence_.advance(opened_number_, draft.time, contents, opened_restart_) +
                            static_cast<std::int64_t>(draft.counters.sampler_drops);
  // Nobody knows whose records were lost, so each exporter takes its share of this datagram's.
  const auto hand_over = [&](Feed& feed, Draft& part) {
    feed.count_datagram(draft.time.arrival);
    Batch batch = feed.count_records(part);
    batch.lost_records =
        batch.records == contents.flow_records ? lost : lost * batch.records / contents.flow_records;
    batch.restarted = opened_restart_;
    batch.lacks_template = !contents.complete;
    sink.take(batch);
  };
  hand_over(*this, draft);
  for (RelayedDraft& part : relayed) hand_over(*part.feed, part.draft);
}

void Feed::close_logged(Draft& draft, FlowSink& sink) {
  count_datagram(draft.time.arrival);
  sink.take(count_records(draft));
}

void Feed::close_waiting(Draft& draft, FlowSink& sink) {
  if (!heard()) count_datagram(draft.time.arrival);
  Batch batch = count_records(draft);
  batch.was_waiting = true;
  sink.take(batch);
}

void Feed::count_malformed(std::string_view cause) {
  ++health_.malformed;
  health_.malformed_cause = cause;
}

void Feed::count_datagram(Timestamp arrival) {
  if (health_.datagrams++ == 0) health_.first_seen = arrival;
  health_.last_seen = arrival;
  idle_since_ = arrival;
}

// What is wrong in the same way whatever the protocol is put right here.
void Feed::correct_flows(Draft& draft) {
  const auto timeout = active_timeout();
  bool all_possible = true;
  for (Flow& flow : draft.flows) {
    clear_placeholders(flow);
    if (long_flows_.concerns(flow)) long_flows_.trim(flow, draft.time.arrival);
    if (flow.last - flow.first > most_flow_duration) {
      flow.first = flow.last;
      ++draft.counters.untimed;
    }
    all_possible &= is_possible(flow);
    if (!flow.has_addresses() && !flow.reverse) ++health_.records_without_addresses;
    if (flow.bytes == 0 && !flow.payload_only) ++draft.counters.without_bytes;
  }
  if (!all_possible) health_.impossible_records += std::erase_if(draft.flows, std::not_fn(is_possible));
  if (active_timeout() != timeout) ++shared_.revision;
}

Batch Feed::count_records(Draft& draft) {
  correct_flows(draft);
  const Draft::Counters& counters = draft.counters;
  health_.records += counters.contents.flow_records;
  health_.options_records += counters.contents.options_records;
  health_.bytes += counters.bytes;
  health_.packets += counters.packets;
  health_.scaled_bytes += counters.scaled_bytes;
  health_.untimed_records += counters.untimed;
  health_.unrated_records += counters.unrated;
  health_.non_ip_records += counters.non_ip;
  health_.records_without_addresses += counters.non_ip;
  health_.records_without_bytes +=
      health_.bytes == 0 ? counters.contents.flow_records : counters.without_bytes;
  health_.sampler_drops += counters.sampler_drops;

  Batch batch{.feed = key(),
              .arrival = draft.time.arrival,
              .flows = draft.flows,
              .records = counters.contents.flow_records,
              .interfaces = draft.interfaces};
  double new_rate = std::exchange(new_rate_, 0);
  bool any_unrated = false;
  Timestamp earliest = batch.arrival;
  for (const Flow& flow : draft.flows) {
    earliest = std::min(earliest, flow.first);
    any_unrated |= flow.rate_source < RateSource::announced;
  }
  batch.earliest = earliest;
  if (!draft.flows.empty()) {
    const Flow& latest = draft.flows.back();
    export_delay_.add(batch.arrival - earliest, batch.arrival);
    health_.sampling_rate = latest.sampling_rate;
    health_.rate_source = latest.rate_source;
    if (const auto before = std::exchange(before_restart_, std::nullopt)) {
      reconfigured_ |=
          before->source == RateSource::overridden || latest.rate_source != RateSource::announced;
      ++shared_.revision;
    }
    // A rate may also first show in a header or a record, or come from another domain.
    if (latest.rate_source == RateSource::announced && !std::exchange(gave_announced_flows_, true)) {
      new_rate = latest.sampling_rate;
    }
  }
  if (new_rate != 0 && std::exchange(gave_unrated_flows_, false)) batch.first_rate = new_rate;
  batch.rescaled =
      std::exchange(reconfigured_, false) || (batch.first_rate != 0 && batch.first_rate != configured_.value);
  gave_unrated_flows_ |= any_unrated;
  return batch;
}

bool Feed::expire(Timestamp now) {
  sequence_.settle(now);
  waiting_.drop_older_than(shared_.options.template_wait, now);
  // A restored feed has not been heard yet, and the clock may have been set back.
  idle_since_ = std::min(idle_since_.value_or(now), now);
  return now - *idle_since_ > shared_.options.idle_expiry;
}

FeedTable::FeedTable(DecoderOptions options) {
  configure(std::move(options));
}

template <class Predicate>
std::size_t FeedTable::forget_if(Predicate predicate) {
  const std::size_t before = feeds_.size();
  for (auto entry = feeds_.begin(); entry != feeds_.end();) {
    Feed& feed = entry->second;
    if (!predicate(feed)) {
      ++entry;
      continue;
    }
    const Address exporter = feed.key().exporter;
    ++shared_.revision;
    if (--feeds_of_source_[feed.source()] == 0) feeds_of_source_.erase(feed.source());
    entry = feeds_.erase(entry);
    if (device_rates_[exporter].expired()) device_rates_.erase(exporter);
  }
  return before - feeds_.size();
}

void FeedTable::configure(DecoderOptions options) {
  shared_.options = std::move(options);
  const DecoderLimits& limits = shared_.options.limits;
  const auto limit = [](Quota& quota, std::size_t most, std::size_t most_each) {
    quota.most = most;
    quota.most_each = most_each;
  };
  limit(shared_.template_bytes, limits.template_bytes, limits.template_bytes / feeds_to_fill_templates);
  limit(shared_.waiting_bytes, limits.waiting_bytes, limits.waiting_bytes_per_feed);
  limit(shared_.rates, limits.rates, limits.rates_per_feed);
  shared_.connections.set_limit(limits.connections);
  forget_if([&](const Feed& feed) { return !may_keep(feed.key(), feed.source()); });
  for (auto& [key, feed] : feeds_) feed.configure();
}

bool FeedTable::allows(Address source) const {
  const std::vector<Prefix>& allowed = shared_.options.allow;
  return allowed.empty() ||
         std::ranges::any_of(allowed, [&](const Prefix& prefix) { return prefix.contains(source); });
}

Feed* FeedTable::find(const FeedKey& key) {
  const auto found = feeds_.find(key);
  return found == feeds_.end() ? nullptr : &found->second;
}

Feed* FeedTable::find_or_add(const FeedKey& key, Address source) {
  if (Feed* known = find(key)) return known;
  const DecoderLimits& limits = shared_.options.limits;
  if (feeds_.size() >= limits.feeds) return nullptr;
  std::size_t& of_source = feeds_of_source_[source];
  if (of_source >= limits.feeds_per_source) return nullptr;
  ++of_source;
  ++shared_.revision;
  std::shared_ptr<RateTable> rates = device_rates_[key.exporter].lock();
  if (!rates) device_rates_[key.exporter] = rates = std::make_shared<RateTable>(shared_.rates);
  return &feeds_.try_emplace(key, key, source, shared_, std::move(rates)).first->second;
}

std::size_t FeedTable::expire(Timestamp now) {
  return forget_if([&](Feed& feed) { return feed.expire(now); });
}

std::vector<const Feed*> FeedTable::sorted() const {
  std::vector<const Feed*> feeds;
  feeds.reserve(feeds_.size());
  for (const auto& [key, feed] : feeds_) feeds.push_back(&feed);
  std::ranges::sort(feeds, {}, &Feed::key);
  return feeds;
}

}  // namespace lacuna::wire
