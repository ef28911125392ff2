#include "ingest/wire/long_flows.hpp"

#include <algorithm>

namespace lacuna::wire {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t remembered_flows = 256;
// Headers give whole seconds, so one instant may be placed this far apart by two datagrams.
constexpr Duration placing_error = 2s;
// Records that come closer together than this are of two flows, which differ in a field that is not read.
constexpr Duration least_report_interval = 5s;
constexpr Duration most_report_interval = 1h;
constexpr Duration ambiguity_lifetime = 10min;

}  // namespace

void LongFlows::trim(Flow& flow, Timestamp arrival) {
  const std::uint64_t place =
      std::uint64_t{flow.input_interface} << 8U | static_cast<unsigned>(flow.direction) << 1U | flow.dropped;
  const std::uint64_t hash = AddressHash{}({flow.key(), place});
  const Report report{.key = static_cast<std::uint32_t>(hash >> 32U),
                      .bytes = static_cast<float>(flow.bytes),
                      .start = flow.first,
                      .end = flow.last,
                      .arrival = arrival};
  slots_.resize(remembered_flows);
  Slot& slot = slots_[hash % remembered_flows];
  Report& before = slot.report;
  if (before.key == report.key) compare(slot, report, flow);
  if (flow.last - flow.first > timeout_ + timeout_ / 2) flow.first = flow.last - timeout_;

  const bool has_ended = arrival - before.arrival >
                         std::min(2 * std::min(before.end - before.start, timeout_), most_report_interval);
  if (before.key == report.key || has_ended || report.bytes > before.bytes) before = report;
  resize_sample(arrival);
}

void LongFlows::compare(Slot& slot, const Report& report, Flow& flow) {
  const Report& before = slot.report;
  const bool is_ambiguous = report.arrival < slot.ambiguous_until;
  if (std::chrono::abs(report.start - before.start) <= placing_error) {
    const Duration interval = report.arrival - before.arrival;
    if (is_ambiguous || interval < least_report_interval || report.end < before.end) return;
    flow.first = std::max(flow.first, before.end);
    learn(interval);
  } else if (report.start <= before.end + placing_error && report.end >= before.start) {
    if (report.start < before.end - placing_error) slot.ambiguous_until = report.arrival + ambiguity_lifetime;
    if (!is_ambiguous) learn(never);
  }
}

void LongFlows::assume_timeout(Duration timeout) {
  if (learnt_ > 0 || timeout < least_report_interval || timeout > most_report_interval) return;
  intervals_.fill(timeout);
  timeout_ = timeout;
  sample_mask_ = 0;
}

// The timeout is saved whenever it changes, so it does not follow the median's jitter.
void LongFlows::learn(Duration interval) {
  intervals_[learnt_++ % intervals_.size()] = interval;
  auto sorted = intervals_;
  const auto median = sorted.begin() + sorted.size() / 2;
  std::ranges::nth_element(sorted, median);
  if (std::chrono::abs(*median - timeout_) > placing_error) timeout_ = *median;
}

// The sample is kept to a few times as many flows a minute as can be remembered.
void LongFlows::resize_sample(Timestamp now) {
  if (timeout_ != never) {
    sample_mask_ = 0;
    return;
  }
  const bool too_many = ++sampled_ == 4 * remembered_flows;
  if (!too_many && std::chrono::abs(now - sample_resized_) < 1min) return;
  if (too_many) sample_mask_ = 2 * sample_mask_ + 1;
  if (sampled_ < remembered_flows) sample_mask_ /= 2;
  sampled_ = 0;
  sample_resized_ = now;
}

}  // namespace lacuna::wire
