#include "ingest/traces/timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include <numeric>
#include <vector>

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;

// A time may jitter by up to about one part in this many of the step.
constexpr int jitter_parts = 10;
// This share of the gaps, the shortest, may be retries and not steps.
constexpr double retry_share = 0.005;

// Rows are stray only beyond a gap of this length and of this many steps, and only if they are at one time or
// are outnumbered this many times.
constexpr Duration least_stray_gap = std::chrono::days(30);
constexpr int least_stray_steps = 100;
constexpr std::size_t rows_per_stray = 100;
// Missing values lengthen gaps, so the step is judged by this low quantile of them.
constexpr double step_quantile = 0.25;

Duration quantile(const Gaps& gaps, double share) {
  std::size_t total = 0;
  for (const auto& [gap, count] : gaps) total += count;
  auto rank = static_cast<std::size_t>(share * static_cast<double>(total - 1));
  auto entry = gaps.begin();
  for (; rank >= entry->second; ++entry) rank -= entry->second;
  return entry->first;
}

std::vector<Timestamp> distinct_times(const RowQueue& queue) {
  std::vector<Timestamp> times(queue.runs().size());
  std::ranges::transform(queue.runs(), times.begin(), &TimeRun::time);
  return times;
}

Gaps gaps_between(const std::vector<Timestamp>& times) {
  Gaps gaps;
  for (std::size_t at = 1; at < times.size(); ++at) ++gaps[times[at] - times[at - 1]];
  return gaps;
}

// Finds the median of the lowest cluster of gaps. The gaps above that cluster span missing values.
Duration single_step(const Gaps& gaps) {
  const Duration low = quantile(gaps, retry_share);
  const Duration well_below_two_steps = low * 8 / 5;
  return quantile(Gaps(gaps.lower_bound(low), gaps.upper_bound(well_below_two_steps)), 0.5);
}

Duration round_step(Duration measured) {
  constexpr std::array<Duration, 21> usual{1s,    2s,    5s,    10s,   15s, 20s, 30s, 1min, 2min, 3min, 5min,
                                           10min, 15min, 20min, 30min, 1h,  2h,  6h,  12h,  24h,  168h};
  for (const Duration step : usual) {
    if (std::chrono::abs(measured - step) * jitter_parts <= step) return step;
  }
  return measured < 1s ? measured : std::chrono::round<std::chrono::seconds>(measured);
}

Duration find_step(const RowQueue& queue, const std::vector<Timestamp>& times) {
  const Gaps between = gaps_between(times);
  // Jitter puts the times of different pairs seconds apart, but those of one pair stay a step apart.
  const Gaps within(queue.series_gaps().upper_bound(0s), queue.series_gaps().end());
  const Duration typical = single_step(within.empty() ? between : within);
  Duration common{0};
  for (const auto& [gap, count] : between) common = Duration(std::gcd(common.count(), gap.count()));

  // All times lie on the grid of `common`. It is the step unless it is only the resolution of the jitter.
  const bool well_filled = 2 * common * std::ssize(times) > times.back() - times.front();
  const bool is_step = 4 * common >= typical || (common >= 1min && well_filled);
  const bool by_chance = times.size() <= 3 && common % 15s != 0s;
  return is_step && !by_chance ? common : round_step(typical);
}

// Taken modulo the step, the times cover an arc of a circle. The boundary between two steps goes opposite
// that arc, and each step is named for the roundest instant on the arc or just beside it.
Cadence place_grid(const std::vector<Timestamp>& times, Duration step) {
  std::vector<Duration> offsets;
  offsets.reserve(times.size());
  for (const Timestamp time : times) offsets.push_back(time.time_since_epoch() % step);
  std::ranges::sort(offsets);
  Duration first = offsets.front();
  Duration arc = offsets.back() - first;
  for (std::size_t at = 1; at < offsets.size(); ++at) {
    if (const Duration other = step - (offsets[at] - offsets[at - 1]); other < arc) {
      arc = other;
      first = offsets[at];
    }
  }
  if (arc == 0s && (first % 1s == 0s || step < 1s)) return {{step, first}};
  // Times that cover 95% of the circle follow no grid, so each simply falls in its bin.
  if (arc * 20 > step * 19) return {{step}};

  const Duration middle = first + arc / 2;
  Duration named = middle;
  for (const Duration unit : std::array<Duration, 6>{step, 1h, 15min, 1min, 30s, 1s}) {
    if (unit > step) continue;
    named = (middle + unit / 2) / unit * unit;
    if (std::chrono::abs(named - middle) <= arc / 2 + step / jitter_parts) break;
  }
  return {{step, named % step}, named - (middle - step / 2)};
}

// Rows with no long gap between them.
struct Stretch {
  Timestamp first;
  Timestamp last;
  std::size_t rows = 0;
};

std::vector<Stretch> stretches_of(const RowQueue& queue, Duration long_gap) {
  std::vector<Stretch> stretches;
  for (const TimeRun& run : queue.runs()) {
    if (stretches.empty() || run.time - stretches.back().last > long_gap) stretches.push_back({run.time});
    stretches.back().last = run.time;
    stretches.back().rows += run.rows;
  }
  return stretches;
}

}  // namespace

void drop_strays(RowQueue& queue, const Rows& trace, const TraceContext& context) {
  const Gaps gaps = gaps_between(distinct_times(queue));
  if (gaps.empty()) return;
  const auto stretches = stretches_of(
      queue, std::max<Duration>(least_stray_gap, least_stray_steps * quantile(gaps, step_quantile)));
  const Stretch& main = *std::ranges::max_element(stretches, {}, [](const Stretch& stretch) {
    return std::pair(stretch.first != stretch.last, stretch.rows);
  });
  const auto is_stray = [&](const Stretch& stretch) {
    const Duration distance = std::max(stretch.first - main.last, main.first - stretch.last);
    return distance > main.last - main.first &&
           (stretch.first == stretch.last || stretch.rows * rows_per_stray <= main.rows);
  };
  std::size_t before = 0;
  std::size_t after = 0;
  for (auto stretch = stretches.begin(); is_stray(*stretch); ++stretch) before += stretch->rows;
  for (auto stretch = stretches.rbegin(); is_stray(*stretch); ++stretch) after += stretch->rows;
  if (before + after == 0) return;
  if (context.on_warning) {
    const TimeRun& example = before > 0 ? queue.runs().front() : queue.runs().back();
    context.on_warning(
        fmt::format("{}: {} is far from the rest of the trace, {} to {}; left out {} such value(s)",
                    trace.place_of(example.first_position), format_time(example.time),
                    format_time(main.first), format_time(main.last), before + after));
  }
  RowQueue kept(context.options.limits.memory_rows);
  for (RowQueue::Reader reader(queue); reader.rows_read() < queue.size() - after;) {
    const Row row = reader.next();
    if (reader.rows_read() > before) kept.push(row);
  }
  queue = std::move(kept);
}

Cadence find_cadence(const RowQueue& queue, const Rows& trace, std::optional<Duration> bin) {
  // A lone matrix shows no step, and this is the most common one.
  constexpr Duration usual_step = 5min;
  const std::vector<Timestamp> times = distinct_times(queue);
  Duration step =
      times.size() > 1 ? find_step(queue, times) : bin.value_or(trace.stated_step.value_or(usual_step));
  if (trace.stated_step && step % *trace.stated_step == 0s) step = *trace.stated_step;
  return place_grid(times, std::min(step, bin.value_or(step)));
}

}  // namespace lacuna::ingest
