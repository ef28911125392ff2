#include "alerts/silences.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace lacuna::alerts {

namespace {

constexpr struct SilenceTuning {
  // A pair is silent after this long, and this many times its usual pause more.
  float least_hours = 1 / 6.F;
  std::int64_t least_bins = 2;
  double usual_pauses = 10;
  double pause_learning_rate = 0.05;
  std::size_t listed_pairs = 10;
} silence_tuning;

bool has_silence(const TrackedIncidents& incidents, Measure measure, Pair series) {
  return std::ranges::any_of(incidents.open, [&](const TrackedIncident& open) {
    return open.incident.kind == IncidentKind::silence && open.incident.measure->family == measure->family &&
           open.find_member(series) != nullptr;
  });
}

// The widest of the first pair's nodes, or the whole network if the pairs are too many to tell node by node.
Pair shared_scope(std::span<const PairForecast> silent) {
  constexpr std::ptrdiff_t most_groups = 8;
  const auto count = [&](Pair scope) {
    return std::ranges::count_if(silent, [&](const PairForecast& view) { return covers(scope, view.pair); });
  };
  const Pair first = silent.front().pair;
  const std::ptrdiff_t out = count(out_of(first));
  const std::ptrdiff_t in = count(into(first));
  if (most_groups * std::max(out, in) < std::ssize(silent)) return whole_network;
  if (std::max(out, in) == 1 || first.is_total()) return first;
  return out >= in ? out_of(first) : into(first);
}

void describe_silence(TrackedIncident& tracked, std::span<const PairForecast> silent,
                      const BinContext& context) {
  Incident& incident = tracked.incident;
  incident.kind = IncidentKind::silence;
  incident.score = context.threshold;
  incident.estimated_share = 1;
  incident.pair_count = silent.size();
  tracked.claims = {{tracked.scope, -1}};
  for (const PairForecast& view : silent) {
    tracked.members.push_back({view.pair, -1, view.expected, view.baseline});
    incident.expected += view.expected;
    if (incident.pairs.size() == silence_tuning.listed_pairs) continue;
    incident.pairs.push_back({std::string(name_of(context.names, view.pair.origin)),
                              std::string(name_of(context.names, view.pair.destination)), 0, view.expected,
                              context.threshold});
  }
  incident.expected = incident.measure->total(incident.expected, silent.size());
  std::ranges::sort(tracked.members, {}, &Member::pair);
}

}  // namespace

std::vector<PairForecast> SilenceDetector::newly_silent(const BinContext& context) {
  const auto least =
      static_cast<double>(std::max(scales_.hours(silence_tuning.least_hours), silence_tuning.least_bins));
  std::vector<PairForecast> silent;
  const std::map<Pair, Reporting> known = std::exchange(pairs_, {});
  for (const ForecastFrame* frame : {context.pairs, context.totals}) {
    for (const PairSlot watched : context.policies->watched(*frame)) {
      const PairForecast view = frame->at(watched);
      const auto before = known.find(view.pair);
      const double first_pause =
          std::max(static_cast<double>(frame->measured_bins) / (view.history + 1) - 1, 0.0);
      Reporting& own = pairs_[view.pair] =
          before != known.end() ? before->second : Reporting{.usual_silent_bins = first_pause};
      const double patience = least + silence_tuning.usual_pauses * own.usual_silent_bins;
      if (view.seen + view.at_least > 0 || context.is_muted(view.pair)) {
        const double pause = own.is_raised ? own.usual_silent_bins : static_cast<double>(own.silent_bins);
        const double rate = frame->warming_up ? 1 / (view.history + 1.0) : silence_tuning.pause_learning_rate;
        own = {.usual_silent_bins = std::lerp(own.usual_silent_bins, pause, rate)};
      } else if (static_cast<double>(++own.silent_bins) >= patience && !frame->warming_up &&
                 !std::exchange(own.is_raised, true)) {
        silent.push_back(view);
      }
    }
  }
  return silent;
}

void SilenceDetector::detect(const BinContext& context, Tracker& tracker) {
  std::vector<PairForecast> silent = newly_silent(context);
  const auto goes_on = [&](TrackedIncident& open) {
    std::erase_if(open.members, [&](const Member& member) {
      const PairForecast view = (member.pair.is_total() ? context.totals : context.pairs)->at(member.pair);
      return !pairs_.contains(member.pair) || view.seen + view.at_least > 0;
    });
    if (!open.members.empty()) open.last_wrong = context.bin;
    return !open.members.empty();
  };
  tracker.follow_each(context.measure, goes_on, IncidentKind::silence);
  std::erase_if(silent, [&](const PairForecast& view) {
    return has_silence(tracker.incidents(), context.measure, view.pair);
  });
  while (!silent.empty()) {
    const Pair scope = shared_scope(silent);
    const auto group = std::ranges::stable_partition(
        silent, [&](const PairForecast& view) { return !covers(scope, view.pair); });
    if (TrackedIncident* tracked = tracker.open_new(
            {.scope = scope, .bins_ago = pairs_[group.front().pair].silent_bins - 1}, context))
      describe_silence(*tracked, group, context);
    silent.erase(group.begin(), group.end());
  }
}

}  // namespace lacuna::alerts
