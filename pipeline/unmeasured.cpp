#include "pipeline/unmeasured.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "completion/levels/unmeasured_pairs.hpp"

namespace lacuna::pipeline {

namespace {

Reading reading_of(const completion::MeshEstimate& estimate) {
  return {estimate.pair, estimate.value, estimate.usual, estimate.low, estimate.high, 0, 1};
}

std::vector<SeriesPoint> unmeasured_series(const SeriesName& name, std::vector<SeriesPoint> times,
                                           const BinReport* newest) {
  const completion::UnmeasuredPairs* mesh = unmeasured_pairs(newest, name.measure);
  if (mesh == nullptr) return {};
  const auto slot_of = [&names = *mesh->nodes()](const std::string& node) {
    return static_cast<NodeId>(std::ranges::find(names, node) - names.begin());
  };
  const auto estimate = mesh->estimator().estimate({slot_of(name.origin), slot_of(name.destination)});
  if (!estimate) return {};
  for (SeriesPoint& point : times) point.reading = reading_of(*estimate);
  return times;
}

// Null if the newest report lacks the pair.
const Reading* newest_reading(const SeriesName& name, const BinReport* newest) {
  if (newest == nullptr) return nullptr;
  const auto measure = std::ranges::find(newest->measures, name.measure, &MeasureReport::measure);
  if (measure == newest->measures.end()) return nullptr;
  const auto found = std::ranges::find_if(measure->readings, [&](const Reading& reading) {
    return name_of(newest->nodes, reading.pair.origin) == name.origin &&
           name_of(newest->nodes, reading.pair.destination) == name.destination;
  });
  return found == measure->readings.end() ? nullptr : &*found;
}

}  // namespace

const completion::UnmeasuredPairs* unmeasured_pairs(const BinReport* newest, Measure measure) {
  if (newest == nullptr) return nullptr;
  const auto found = std::ranges::find(newest->measures, measure, &MeasureReport::measure);
  return found == newest->measures.end() ? nullptr : found->unmeasured.get();
}

void add_unmeasured(MeasureReport& measure, const NodeNames& nodes, const BinReport* newest) {
  const completion::UnmeasuredPairs* mesh = unmeasured_pairs(newest, measure.measure);
  if (mesh == nullptr || mesh->estimator().unmeasured_pairs() > max_unmeasured_readings) return;
  // A node keeps its slot for as long as it is measured, and another may have the slot afterwards.
  const auto is_same = [&](NodeId node) {
    return index_of(node) < std::min(nodes->size(), mesh->nodes()->size()) &&
           name_of(nodes, node) == name_of(mesh->nodes(), node);
  };
  std::vector<Reading> known = measure.readings;
  std::ranges::sort(known, {}, &Reading::pair);
  const auto probes = std::make_shared<std::vector<completion::Measurement>>();
  for (const Reading& reading : known) {
    if (reading.estimated_share == 0 && is_same(reading.pair.origin) && is_same(reading.pair.destination))
      probes->push_back({completion::key_of(reading.pair), reading.observed});
  }
  mesh->estimator().estimate(probes, [&](const completion::MeshEstimate& estimate) {
    if (is_same(estimate.pair.origin) && is_same(estimate.pair.destination) &&
        !std::ranges::binary_search(known, estimate.pair, {}, &Reading::pair))
      measure.readings.push_back(reading_of(estimate));
  });
}

std::vector<SeriesPoint> whole_series(Store& store, SeriesName name, BinRange range,
                                      const BinReport* newest) {
  if (newest != nullptr) name.new_names = newest->new_names;
  std::vector<SeriesPoint> stored = store.series(name, range);
  const std::string all(any_node_name);
  if (name.origin == all || name.destination == all) return stored;
  const auto times = [&] { return store.series({name.measure, all, all}, range); };
  if (!name.measure->unseen_is_idle)
    return stored.empty() ? unmeasured_series(name, times(), newest) : stored;

  const Reading* present = newest_reading(name, newest);
  const bool is_idle = present != nullptr && present->is_idle;
  if (!is_idle && (stored.empty() || stored.back().bin - stored.front().bin < std::ssize(stored)))
    return stored;
  std::vector<SeriesPoint> points;
  auto next = stored.begin();
  for (const SeriesPoint& time : times()) {
    while (next != stored.end() && next->bin <= time.bin) points.push_back(*next++);
    if (stored.empty() && is_idle) {
      points.push_back({time.bin, *present});
    } else if (!points.empty() && points.back().bin < time.bin && (next != stored.end() || is_idle)) {
      points.push_back({time.bin, points.back().reading});
    }
  }
  points.insert(points.end(), next, stored.end());
  return points;
}

}  // namespace lacuna::pipeline
