#include "ingest/wire/clock.hpp"

namespace lacuna::wire {
namespace {

using namespace std::chrono_literals;

// A clock within these limits is right. Most headers drop the fraction of the second, so a right clock looks
// up to a second slower than it is.
constexpr Duration most_clock_lag = 2s;
constexpr Duration most_clock_lead = 1s;
// A clock that was right this recently is taken to be right still.
constexpr Duration agreement_lifetime = 1min;

// The estimate of the boot time is corrected once a round, and made afresh if it would make a flow this old.
constexpr Duration boot_round = 1min;
constexpr Duration most_flow_age = 1h;

constexpr Duration recent_round = 10min;

}  // namespace

ExportTime ExporterClock::read_header(Timestamp arrival, Timestamp stated,
                                      std::optional<std::uint32_t> uptime_ms) {
  if (stated == Timestamp()) return {arrival, arrival, arrival, uptime_ms};
  const Duration lead = stated - arrival;
  const bool agrees = lead > -most_clock_lag && lead < most_clock_lead;
  if (agrees) last_agreed_ = arrival;
  // If the clock was right a moment ago, an old header means that the datagram was held up on its way.
  const bool held_up = lead < 0s && lead > -most_transit_delay && last_agreed_ &&
                       std::chrono::abs(arrival - *last_agreed_) <= agreement_lifetime;
  skew_ = agrees || held_up ? 0s : lead;
  return {arrival, stated, stated - skew_, uptime_ms};
}

void ExporterClock::forget_boot() {
  boot_.reset();
  estimate_.reset();
}

std::uint32_t ExporterClock::infer_uptime_ms(Timestamp stated, std::uint32_t flow_end_ms) {
  if (boot_) return static_cast<std::uint32_t>((stated - *boot_).count());
  const auto now_ms = static_cast<std::uint32_t>(stated.time_since_epoch().count());
  const auto age_ms = [&](const BootEstimate& estimate) {
    return wrapped_difference(now_ms - estimate.boot_ms, flow_end_ms);
  };
  // Starting from each round's newest flow keeps one stray value, or drift, from ageing flows for good.
  if (estimate_ && std::chrono::abs(stated - estimate_->round_start) > boot_round) {
    estimate_ = BootEstimate{estimate_->boot_ms + estimate_->least_age_ms, stated, most_flow_age.count()};
  }
  if (!estimate_ || age_ms(*estimate_) < 0 || Duration(age_ms(*estimate_)) > most_flow_age) {
    estimate_ = BootEstimate{now_ms - flow_end_ms, stated};
  }
  estimate_->least_age_ms = std::min(estimate_->least_age_ms, age_ms(*estimate_));
  return now_ms - estimate_->boot_ms;
}

void RecentLongest::add(Duration duration, Timestamp now) {
  if (const Duration elapsed = std::chrono::abs(now - round_start_); elapsed > recent_round) {
    previous_ = elapsed > 2 * recent_round ? 0s : current_;
    current_ = 0s;
    round_start_ = now;
  }
  current_ = std::max(current_, duration);
}

}  // namespace lacuna::wire
