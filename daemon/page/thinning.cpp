#include "daemon/page/thinning.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <unordered_map>

#include "pipeline/unmeasured.hpp"

namespace lacuna::daemon::page {
namespace {

using pipeline::BinRange;
using pipeline::MeasureReport;
using pipeline::Reading;
using pipeline::Store;

constexpr std::size_t most_incidents = 1000;
constexpr std::int64_t most_unthinned_readings = 1'500'000;

// Past that, the room is shared out like this.
constexpr std::int64_t matrix_readings = 900'000;
constexpr std::int64_t fewest_matrices = 8;
constexpr std::int64_t close_up_readings = 300'000;
constexpr std::size_t close_up_pairs = 5;  // of each incident, beside its scope
constexpr std::int64_t close_up_margin_bins = 72;
constexpr std::size_t busiest_series = 60;  // of each measure's pairs, and as many of its totals
constexpr std::int64_t busy_series_readings = 1000;
constexpr std::int64_t network_readings = 20'000;

// Every stride-th bin of a range, in step with the anchor.
struct BinStride {
  BinRange range;
  BinIndex anchor{};
  std::int64_t stride = 1;

  bool has(BinIndex bin) const {
    return bin >= range.first && bin <= range.last && (bin - anchor) % stride == 0;
  }
};

std::int64_t length_of(BinRange range) {
  return range.last - range.first + 1;
}

BinStride stride_over(BinRange range, BinIndex anchor, std::int64_t most_bins) {
  return {range, anchor, (length_of(range) + most_bins - 1) / most_bins};
}

// By position, and not by value, so that many equal readings cannot pass the limit.
std::span<Reading> busiest(std::span<Reading> readings, std::size_t count) {
  if (readings.size() <= count) return readings;
  std::ranges::nth_element(readings, readings.begin() + count, std::greater{}, [](const Reading& reading) {
    return std::pair(reading.pair.is_total(), std::max(reading.observed, reading.expected));
  });
  return readings.first(count);
}

std::int64_t readings_a_bin(Store& store, BinRange range, const pipeline::BinReport* newest) {
  constexpr std::int64_t samples = 8;
  std::int64_t most = 1;
  for (std::int64_t sample = 0; sample <= samples; ++sample) {
    auto report = store.readings(range.first + (range.last - range.first) * sample / samples);
    if (!report) continue;
    std::int64_t count = 0;
    for (MeasureReport& measure : report->measures) {
      pipeline::add_unmeasured(measure, report->nodes, newest);
      count += std::ssize(measure.readings);
    }
    most = std::max(most, count);
  }
  return most;
}

class Selector {
 public:
  // The selection's incidents come worst first.
  Selector(Store& store, BinRange range, const pipeline::BinReport* newest, Selection& selection)
      : store_(store), newest_(newest), range_(range), selection_(selection), regular_{range, range.last} {
    const std::int64_t width = readings_a_bin(store, range, newest);
    if (width * length_of(range) <= most_unthinned_readings) return;
    plan_matrices(std::max(fewest_matrices, matrix_readings / width));
    plan_close_ups();
    plan_busiest();
  }

  void collect() {
    selection_.stride = regular_.stride;
    for (BinIndex bin = range_.first; bin <= range_.last; ++bin) {
      auto report = store_.readings(bin);
      if (!report) continue;
      ++selection_.bin_count;
      selection_.readings.begin_bin(*report);
      const bool whole = regular_.has(bin) || firings_.contains(bin);
      if (whole) selection_.matrices.push_back(bin);
      for (MeasureReport& measure : report->measures) {
        if (whole) pipeline::add_unmeasured(measure, report->nodes, newest_);
        collect(bin, measure, whole ? most_in_matrix_ / report->measures.size() : 0);
      }
    }
  }

 private:
  void collect(BinIndex bin, MeasureReport& measure, std::size_t room) {
    const auto& strides = strides_[measure.measure];
    const auto others = std::ranges::partition(measure.readings, [&](const Reading& reading) {
      const auto found = strides.find(selection_.readings.renumbered(reading.pair));
      return found != strides.end() &&
             std::ranges::any_of(found->second, [&](const BinStride& bins) { return bins.has(bin); });
    });
    if (room > 0 && others.size() > room) selection_.quiet_pairs_dropped = true;
    const auto end = room > 0 ? others.begin() + std::ssize(busiest(others, room)) : others.begin();
    for (auto reading = measure.readings.begin(); reading != end; ++reading) {
      selection_.readings.add(measure.measure, *reading);
    }
  }

  void plan_matrices(std::int64_t count) {
    most_in_matrix_ = matrix_readings / fewest_matrices;
    for (const Incident& incident : selection_.incidents) {
      if (std::ssize(firings_) < count / 2) firings_.insert(store_.grid().bin_of(incident.fired));
    }
    regular_ = stride_over(range_, range_.last, count - std::ssize(firings_));
  }

  void plan_close_ups() {
    const BinGrid grid = store_.grid();
    std::int64_t plots = 1;
    for (const Incident& incident : selection_.incidents)
      plots += 1 + std::min(close_up_pairs, incident.pairs.size());
    for (const Incident& incident : selection_.incidents) {
      const BinRange during{grid.bin_of(incident.start),
                            incident.end ? grid.bin_of(*incident.end) : range_.last};
      const std::int64_t margin = std::max(close_up_margin_bins, length_of(during));
      const BinStride bins = stride_over({during.first - margin, during.last + margin},
                                         grid.bin_of(incident.fired), close_up_readings / plots);
      follow(incident.measure, incident.origin, incident.destination, bins);
      for (const IncidentPair& pair :
           std::span(incident.pairs).first(std::min(close_up_pairs, incident.pairs.size()))) {
        follow(incident.measure, pair.origin, pair.destination, bins);
      }
    }
  }

  void plan_busiest() {
    auto newest = store_.readings(range_.last);
    if (!newest) return;
    const BinStride bins = stride_over(range_, range_.last, busy_series_readings);
    for (MeasureReport& measure : newest->measures) {
      follow(measure.measure, any_node_name, any_node_name,
             stride_over(range_, range_.last, network_readings));
      if (bins.stride >= regular_.stride) continue;
      const auto pairs = std::ranges::partition(measure.readings, &Pair::is_total, &Reading::pair);
      for (const std::span<Reading> group :
           {std::span(measure.readings.begin(), pairs.begin()), std::span(pairs)}) {
        for (const Reading& reading : busiest(group, busiest_series)) {
          follow(measure.measure, name_of(newest->nodes, reading.pair.origin),
                 name_of(newest->nodes, reading.pair.destination), bins);
        }
      }
    }
  }

  void follow(Measure measure, std::string_view origin, std::string_view destination, const BinStride& bins) {
    strides_[measure][selection_.readings.pair_named(origin, destination)].push_back(bins);
  }

  Store& store_;
  const pipeline::BinReport* newest_;
  BinRange range_;
  Selection& selection_;
  BinStride regular_;
  std::set<BinIndex> firings_;
  std::size_t most_in_matrix_ = SIZE_MAX;
  std::map<Measure, std::unordered_map<Pair, std::vector<BinStride>, PairHash>> strides_;
};

}  // namespace

Selection select_for_report(Store& store, const pipeline::BinReport* newest) {
  Selection selection{.readings = Excerpt(store.grid()), .incidents = store.incidents({})};
  selection.incident_count = selection.incidents.size();
  std::ranges::sort(selection.incidents, std::greater{}, &Incident::score);
  selection.incidents.resize(std::min(selection.incident_count, most_incidents));
  if (const auto range = store.reading_range()) Selector(store, *range, newest, selection).collect();
  std::ranges::sort(selection.incidents, {}, &Incident::id);
  return selection;
}

}  // namespace lacuna::daemon::page
