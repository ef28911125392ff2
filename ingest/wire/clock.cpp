#include "ingest/wire/clock.hpp"

namespace lacuna::wire {

using namespace std::chrono_literals;

ExportTime ExporterClock::read_header(Timestamp arrival, Timestamp stated,
                                      std::optional<std::uint32_t> uptime_ms) {
  if (stated == Timestamp()) return {arrival, arrival, arrival, uptime_ms};
  const Duration lead = stated - arrival;
  // Most headers drop the fraction of the second, so a right clock looks up to a second slow.
  const bool agrees = lead > -2s && lead < 1s;
  if (agrees) last_agreed_ = arrival;
  // If the clock was right a moment ago, an old header means that the datagram was held up on its way.
  const bool held_up =
      lead < 0s && lead > -5min && last_agreed_ && std::chrono::abs(arrival - *last_agreed_) <= 1min;
  skew_ = agrees || held_up ? 0s : lead;
  return {arrival, stated, stated - skew_, uptime_ms};
}

void ExporterClock::forget_boot() {
  boot_.reset();
  guess_.reset();
}

std::uint32_t ExporterClock::infer_uptime_ms(Timestamp stated, std::uint32_t flow_end_ms) {
  if (boot_) return static_cast<std::uint32_t>((stated - *boot_).count());
  const auto now_ms = static_cast<std::uint32_t>(stated.time_since_epoch().count());
  const auto age_ms = [&](const Guess& guess) {
    return wrapped_difference(now_ms - guess.boot_ms, flow_end_ms);
  };
  // Starting from each round's newest flow keeps one stray value, or drift, from ageing flows for good.
  if (guess_ && std::chrono::abs(stated - guess_->round_start) > 1min) {
    guess_ = Guess{guess_->boot_ms + guess_->least_age_ms, stated, Duration(1h).count()};
  }
  if (!guess_ || age_ms(*guess_) < 0 || Duration(age_ms(*guess_)) > 1h) {
    guess_ = Guess{now_ms - flow_end_ms, stated};
  }
  guess_->least_age_ms = std::min(guess_->least_age_ms, age_ms(*guess_));
  return now_ms - guess_->boot_ms;
}

void RecentLongest::add(Duration duration, Timestamp now) {
  if (const Duration elapsed = std::chrono::abs(now - round_start_); elapsed > 10min) {
    previous_ = elapsed > 20min ? 0s : current_;
    current_ = 0s;
    round_start_ = now;
  }
  current_ = std::max(current_, duration);
}

}  // namespace lacuna::wire
