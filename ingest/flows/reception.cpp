#include "ingest/flows/reception.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "ingest/flows/partial_bin.hpp"

namespace lacuna::flows {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t pauses_remembered = 15;
constexpr Duration delay_period = 30min;         // the longest active timeout in common use
constexpr Duration longest_ordinary_pause = 2h;  // a longer silence is never ordinary
// A log with fewer flows than this in an average bin has empty bins by chance.
constexpr double sparse_flows_per_bin = 5;

// A feed pauses by its nature if it has been paused for this share of the time. One or two pauses may be
// outages, so with fewer than `least_usual_pauses` it takes the higher share.
constexpr double usual_paused_share = 0.25;
constexpr double usual_paused_share_at_first = 0.9;
constexpr std::size_t least_usual_pauses = 3;
// An ordinary pause is at most this many median absolute deviations longer than the median.
constexpr int ordinary_deviations = 8;
// A feed that is paused for this share of the time sends in bursts.
constexpr double bursty_paused_share = 0.75;

// Losses are logged in slices of a bin, or in longer ones if the open bins would need too many.
constexpr int slices_per_bin = 8;
constexpr int most_slices = 256;
// A feed that has flows in a bin is never taken for wholly silent.
constexpr double least_heard_share = 0.01;

Duration length_of(Period period) {
  return period.to - period.from;
}

Duration overlap(Period first, Period second) {
  return std::max(std::min(first.to, second.to) - std::max(first.from, second.from), Duration::zero());
}

double share_of(Duration part, Duration whole) {
  return to_seconds(part) / to_seconds(whole);
}

}  // namespace

LossLog::LossLog(const Timing& timing)
    : slice_length_(std::max(timing.grid.width / slices_per_bin,
                             (timing.lateness + timing.grid.width) / most_slices)) {}

void LossLog::add(Timestamp now, double received, double lost) {
  now = std::max(now, latest_.value_or(now));
  if (slices_.empty() || now - slice_began_ >= slice_length_) {
    slices_.push_back({{latest_.value_or(now), now}});
    slice_began_ = now;
  }
  latest_ = now;
  slices_.back().period.to = now + 1ms;
  slices_.back().received += received;
  slices_.back().lost += std::max(lost, 0.0);
  for (auto slice = slices_.rbegin(); lost < 0 && slice != slices_.rend(); ++slice) {
    const double found = std::min(-lost, slice->lost);
    slice->lost -= found;
    lost += found;
  }
}

double LossLog::lost_share(Period bin, Duration delay) const {
  double sent = 0;
  double lost = 0;
  for (const Slice& slice : slices_) {
    const Period reported{slice.period.from - delay, slice.period.to};
    if (reported.from >= bin.to) break;
    const double weight = share_of(overlap(reported, bin), length_of(reported));
    sent += weight * (slice.received + slice.lost);
    lost += weight * slice.lost;
  }
  return sent > 0 ? lost / sent : 0;
}

void LossLog::forget_before(Timestamp time) {
  while (!slices_.empty() && slices_.front().period.to <= time) slices_.pop_front();
}

void PausePattern::add(Period pause) {
  if (pauses_.size() == pauses_remembered) pauses_.pop_front();
  pauses_.push_back(pause);
}

// The pauses' median distance from a length, or the lower of two.
Duration PausePattern::median_distance(Duration from) const {
  std::vector<Duration> distances;
  distances.reserve(pauses_.size());
  for (const Period& pause : pauses_) distances.push_back(std::chrono::abs(length_of(pause) - from));
  const auto middle = distances.begin() + (std::ssize(distances) - 1) / 2;
  std::ranges::nth_element(distances, middle);
  return *middle;
}

double PausePattern::paused_share(Timestamp now) const {
  if (pauses_.empty()) return 0;
  Duration paused{0};
  for (const Period& pause : pauses_) paused += length_of(pause);
  return share_of(paused, now - pauses_.front().from);
}

Duration PausePattern::longest_pause(Timestamp now) const {
  if (paused_share(now) <
      (pauses_.size() < least_usual_pauses ? usual_paused_share_at_first : usual_paused_share))
    return Duration::zero();
  const Duration median = median_distance(0s);
  return std::min(median + std::max(median / 2, ordinary_deviations * median_distance(median)),
                  longest_ordinary_pause);
}

Duration PausePattern::burst_interval(Timestamp now) const {
  return paused_share(now) < bursty_paused_share ? Duration::zero() : median_distance(0s);
}

Reception::Reception(const Timing& timing, Timestamp first_heard)
    : timing_(timing),
      first_heard_(first_heard),
      last_heard_(first_heard),
      records_(timing),
      readable_(timing),
      delay_period_began_(first_heard) {}

// Longer delays make records late, and the pairs that they belong to are marked as incomplete instead.
Duration Reception::delay() const {
  return std::min(std::max(delay_, earlier_delay_), timing_.lateness);
}

Duration Reception::shortest_pause() const {
  return std::clamp<Duration>(timing_.lateness, 1s, std::max<Duration>(timing_.grid.width, 1s)) / 2;
}

void Reception::add(const wire::Batch& batch, Timestamp now) {
  if (batch.was_waiting) {
    records_.add(now, batch.records, batch.lost_records);
    readable_.add(now, 1, -1);
    return;
  }
  if (batch.restarted || now - last_heard_ >= shortest_pause())
    note_pause({last_heard_, now}, batch.restarted);
  last_heard_ = std::max(last_heard_, now);
  records_.add(now, batch.records, batch.lost_records);
  readable_.add(now, batch.lacks_template ? 0 : 1, batch.lacks_template ? 1 : 0);

  if (now - delay_period_began_ >= delay_period) {
    earlier_delay_ = std::exchange(delay_, 0s);
    delay_period_began_ = now;
  }
  if (!batch.flows.empty()) delay_ = std::max(delay_, now - batch.earliest);
}

void Reception::note_pause(Period pause, bool restarted) {
  const Duration length = length_of(pause);
  // Nothing is known of a feed's pauses until its second burst.
  const bool is_first =
      pause.from - first_heard_ < shortest_pause() && length <= timing_.lateness + timing_.grid.width;
  const bool is_unusual =
      length >= timing_.grid.width && !is_first && length > pattern_.longest_pause(pause.from);
  if (restarted || is_unusual) {
    // What was in the exporter's cache when it fell silent is gone too.
    const Duration interval = pattern_.burst_interval(pause.from);
    const Outage outage{pause, {pause.from + interval - delay(), pause.to - interval}};
    if (!outages_.empty() && pause.to - outages_.back().silence.from < shortest_pause()) {
      outages_.back().unreported.to = outage.unreported.to;
    } else {
      outages_.push_back(outage);
    }
  }
  if (length >= shortest_pause()) pattern_.add(pause);
}

double Reception::heard_share(Period bin, bool has_flows, Timestamp now,
                              std::optional<Period> recording) const {
  const Duration interval = pattern_.burst_interval(last_heard_);
  const Duration reach = std::max(timing_.grid.width, pattern_.longest_pause(last_heard_));
  Duration unreported{0};
  bool silent = false;
  const auto subtract = [&](const Outage& outage) {
    unreported += overlap(outage.unreported, bin);
    silent |= !has_flows && overlap(outage.silence, bin) > 0s;
  };
  if (!recording || first_heard_ - recording->from > reach) {
    subtract({{bin.from, first_heard_}, {bin.from, first_heard_ - interval}});
  }
  for (const Outage& outage : outages_) {
    if (outage.silence.from - timing_.lateness >= bin.to) break;
    subtract(outage);
  }
  if (!recording || recording->to - last_heard_ > reach) {
    const Timestamp quiet_since = now - last_heard_ < shortest_pause() ? now : last_heard_;
    subtract({{quiet_since, bin.to}, {std::max(quiet_since, last_heard_ + interval) - delay(), bin.to}});
  }
  if (silent) return 0;
  return std::max(1 - share_of(unreported, length_of(bin)), has_flows ? least_heard_share : 0.0);
}

FeedDelivery Reception::delivery_in(Period bin, bool has_flows, Timestamp now, const LossLog& sockets,
                                    std::optional<Period> recording) {
  records_.forget_before(bin.from);
  readable_.forget_before(bin.from);
  while (!outages_.empty() && outages_.front().silence.to <= bin.from) outages_.pop_front();

  const double lost = records_.lost_share(bin, delay());
  // The kernel does not say whose datagrams it dropped, so only sequence numbers are corrected for.
  const double unexplained =
      std::max(readable_.lost_share(bin, delay()), sockets.lost_share(bin, delay()) - lost);
  return {static_cast<float>(heard_share(bin, has_flows, now, recording) * (1 - unexplained)),
          static_cast<float>(1 - lost)};
}

void LogReception::add(const wire::Batch& batch) {
  for (const wire::Flow& flow : batch.flows) {
    const Period known = span_.value_or(Period{flow.first, flow.last});
    span_ = {std::min(known.from, flow.first), std::max(known.to, flow.last)};
  }
  flows_ += batch.flows.size();
}

FeedDelivery LogReception::delivery_in(Period bin, bool has_flows, bool followed, bool believe_edges) {
  if (!span_) return {};
  const bool inside = span_->from <= bin.from && span_->to >= bin.to;
  const bool sparse = flows_ < sparse_flows_per_bin * share_of(length_of(*span_), length_of(bin));
  if (!has_flows)
    return {inside && sparse && bin.from - filled_until_ < longest_ordinary_pause ? 1.0F : 0.0F};
  const bool preceded = std::exchange(filled_until_, bin.to) == bin.from;
  return {believe_edges || (preceded && followed) || (inside && sparse) ? 1 : partly_heard};
}

}  // namespace lacuna::flows
