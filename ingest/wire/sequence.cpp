#include "ingest/wire/sequence.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lacuna::wire {
namespace {

using namespace std::chrono_literals;

constexpr Duration reorder_window = 5s;
constexpr double most_overtaken_datagrams = 4096;
constexpr std::size_t most_gaps = 64;
// Loss can mimic another numbering by chance, but hardly this many times in a row.
constexpr int least_evidence = -3;
// Each number that is out of place weighs as much as this many orderly ones.
constexpr int disorder_weight = 8;
constexpr int erratic_disorder = 5 * disorder_weight;
constexpr int convincing_steps = 3;
// No exporter sends faster than this, so a larger jump in its numbers is not loss.
constexpr double most_datagrams_per_second = 1e5;
constexpr double most_records_per_second = 1e6;
// A full datagram of NetFlow v5 holds this many records.
constexpr double usual_records_per_datagram = 30;
// The mean number of records in a datagram follows about this many of the latest.
constexpr std::uint32_t most_averaged_datagrams = 32;
// An uptime that wrapped around agrees with the time between the arrivals to within this.
constexpr Duration wrap_tolerance = 1min;

bool rebooted(const ExportTime& before, const ExportTime& now) {
  if (!before.uptime_ms || !now.uptime_ms || *now.uptime_ms >= *before.uptime_ms) return false;
  const Duration if_wrapped(*now.uptime_ms - *before.uptime_ms);
  if (std::chrono::abs(if_wrapped - (now.arrival - before.arrival)) < wrap_tolerance) return false;
  // In a datagram that was merely overtaken, the header's time goes back as far as the uptime does.
  const Duration fall(*before.uptime_ms - *now.uptime_ms);
  return std::chrono::abs(fall - (before.stated - now.stated)) > reorder_window;
}

}  // namespace

SequenceTracker::SequenceTracker(Protocol protocol)
    : numbering_(protocol == Protocol::netflow5 || protocol == Protocol::ipfix ? records_before : datagrams) {
  evidence_.fill(least_evidence);
  // So many IPFIX exporters count in these ways that one sign of it is enough.
  if (protocol == Protocol::ipfix) evidence_[flows_before] = evidence_[flows_so_far] = 0;
}

SequenceTracker::NumberRange SequenceTracker::range_of(const NumberedDatagram& seen,
                                                       SequenceNumbering numbering) {
  const std::uint32_t flows = seen.contents.flow_records;
  if (numbering == datagrams) return {seen.number, 1};
  if (numbering == flows_so_far) return {seen.number - flows, flows};
  return {seen.number, flows + (numbering == records_before ? seen.contents.options_records : 0)};
}

bool SequenceTracker::is_orderly() const {
  return orderly_steps_ == convincing_steps && !erratic_ && newest_ &&
         range_of(*newest_, numbering_).size > 0;
}

bool SequenceTracker::in_gap(std::uint32_t number) const {
  return std::ranges::any_of(gaps_,
                             [&](const Gap& gap) { return number - gap.range.begin < gap.range.size; });
}

bool SequenceTracker::could_be_lost(std::int32_t count, Duration elapsed) const {
  const double most_per_second =
      numbering_ == datagrams ? most_datagrams_per_second : most_records_per_second;
  return count > 0 && count <= most_per_second * (1 + std::abs(to_seconds(elapsed)));
}

bool SequenceTracker::shows_restart(std::uint32_t number, const ExportTime& time) const {
  if (!newest_ || erratic_) return false;
  const ExportTime& before = newest_->time;
  const std::int32_t step = wrapped_difference(number, newest_->number);
  if (number == range_of(*newest_, numbering_).end() || could_be_lost(step, time.arrival - before.arrival)) {
    return false;
  }
  if (in_gap(number)) return false;
  if (rebooted(before, time)) return true;
  // Only the exporting process restarted, or there is no uptime to go by: the count is nearer to its start
  // than to where it stood. The first few datagrams of a run may simply be out of order, though.
  const Duration header_step = time.stated - before.stated;
  const bool overtaken = header_step < 0s && header_step > -most_transit_delay;
  const bool just_begun = header_step == 0s && newest_->number <= 2 * range_of(*newest_, numbering_).size;
  return number < newest_->number / 2 + newest_->number % 2 && !overtaken && !just_begun;
}

std::int64_t SequenceTracker::advance(std::uint32_t number, const ExportTime& time, Contents contents,
                                      bool restarted) {
  const NumberedDatagram seen{number, contents, time};
  if (!gaps_.empty()) settle(time.arrival);
  // Datagrams of templates alone are no guide to what a lost one held.
  if (contents.flow_records > 0 || contents.options_records > 0) {
    averaged_datagrams_ = std::min(averaged_datagrams_ + 1, most_averaged_datagrams);
    records_per_datagram_ += (contents.flow_records - records_per_datagram_) / averaged_datagrams_;
  }
  if (!newest_) {
    newest_ = seen;
    return 0;
  }
  NumberedDatagram& newest = *newest_;
  if (restarted) {
    settle(time.arrival + 2 * reorder_window);
    newest = seen;
    return note_disorder();
  }
  const std::int64_t cancelled = learn_numbering(newest, seen);
  return cancelled + follow(newest, seen);
}

std::int64_t SequenceTracker::learn_numbering(const NumberedDatagram& newest, const NumberedDatagram& seen) {
  if (!newest.contents.complete || !seen.contents.complete) return 0;
  const auto fits = [&](SequenceNumbering numbering) {
    return range_of(newest, numbering).end() == range_of(seen, numbering).begin;
  };
  const bool holds = fits(numbering_);
  for (const SequenceNumbering rival : {datagrams, records_before, flows_before, flows_so_far}) {
    if (fits(rival) == holds) continue;
    if (holds) {
      evidence_[rival] = least_evidence;
    } else if (++evidence_[rival] > 0) {
      evidence_[numbering_] = evidence_[rival] = 0;
      numbering_ = rival;
      return cancel_gaps();
    }
  }
  return 0;
}

std::int64_t SequenceTracker::follow(NumberedDatagram& newest, const NumberedDatagram& seen) {
  const NumberRange range = range_of(seen, numbering_);
  const std::uint32_t expected = range_of(newest, numbering_).end();
  const std::int32_t ahead = wrapped_difference(range.begin, expected);
  const bool countable = numbering_ == datagrams || (newest.contents.complete && seen.contents.complete) ||
                         (numbering_ != flows_so_far && newest.contents.complete);
  const bool starts_run = std::exchange(after_stray_, std::nullopt) == range.begin;
  if (ahead == 0 || (ahead > 0 && !countable)) {
    if (seen.number != newest.number) orderly_steps_ = std::min(orderly_steps_ + 1, convincing_steps);
    newest = seen;
    disorder_ = std::max(disorder_ - 1, 0);
    if (disorder_ == 0) erratic_ = false;
    return 0;
  }
  if (could_be_lost(ahead, seen.time.arrival - newest.time.arrival)) {
    newest = seen;
    return erratic_ ? 0 : open_gap({expected, static_cast<std::uint32_t>(ahead)}, seen.time.arrival);
  }
  // Numbers from much further back are those of a second counter, not of datagrams that were overtaken.
  const double behind =
      -static_cast<double>(ahead) /
      (numbering_ == datagrams ? 1 : std::max(records_per_datagram_, usual_records_per_datagram));
  if (const auto found = behind <= most_overtaken_datagrams ? fill_gap(range) : std::nullopt) return -*found;
  if (range.size == 0) return 0;

  if (seen.number == newest.number) ++duplicates_;
  // A single stray leaves the count where it stood.
  if (starts_run || wrapped_difference(seen.number, newest.number) >= 0) {
    newest = seen;
  } else {
    after_stray_ = range.end();
  }
  return note_disorder();
}

std::int64_t SequenceTracker::open_gap(NumberRange range, Timestamp now) {
  while (gaps_.size() >= most_gaps) {
    lost_records_ += gaps_.front().records;
    gaps_.erase(gaps_.begin());
  }
  const std::int64_t records =
      std::llround(range.size * (numbering_ == datagrams ? records_per_datagram_ : 1));
  gaps_.push_back({range, records, now});
  return records;
}

std::optional<std::int64_t> SequenceTracker::fill_gap(NumberRange range) {
  const auto found = std::ranges::find_if(
      gaps_, [&](const Gap& gap) { return range.begin - gap.range.begin < gap.range.size; });
  if (found == gaps_.end()) return std::nullopt;
  if (range.size == 0) return 0;
  const Gap whole = *found;
  const std::uint32_t before = range.begin - whole.range.begin;
  const std::uint32_t after = whole.range.size - before - std::min(range.size, whole.range.size - before);
  std::int64_t records = whole.records;
  auto position = gaps_.erase(found);
  for (const NumberRange rest : {NumberRange{range.end(), after}, NumberRange{whole.range.begin, before}}) {
    if (rest.size == 0) continue;
    const auto share =
        static_cast<std::int64_t>(static_cast<double>(whole.records) / whole.range.size * rest.size);
    records -= share;
    // Past the limit the rest is lost for good.
    if (gaps_.size() < most_gaps) {
      position = gaps_.insert(position, {rest, share, whole.opened});
    } else {
      lost_records_ += share;
    }
  }
  return records;
}

std::int64_t SequenceTracker::cancel_gaps() {
  std::int64_t records = 0;
  for (const Gap& gap : gaps_) records -= gap.records;
  gaps_.clear();
  return records;
}

std::int64_t SequenceTracker::note_disorder() {
  disorder_ = std::min(disorder_ + disorder_weight, 2 * erratic_disorder);
  if (disorder_ < erratic_disorder) return 0;
  erratic_ = true;
  return cancel_gaps();
}

void SequenceTracker::settle(Timestamp now) {
  std::erase_if(gaps_, [&](const Gap& gap) {
    const bool overdue = std::chrono::abs(now - gap.opened) > reorder_window;
    if (overdue) lost_records_ += gap.records;
    return overdue;
  });
}

}  // namespace lacuna::wire
