#include "ingest/measurement_binner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "ingest/traces/readers.hpp"

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view body_name = "body";

// A step of the wall clock is a jump if it is longer than both of these.
constexpr Duration longest_ordinary_step = 10min;
constexpr std::int64_t longest_ordinary_step_bins = 10;

// A bin is isolated, and its time likely wrong, if no other lies within both this time and this many bins.
constexpr Duration neighbour_distance = 24h;
constexpr std::int64_t neighbour_distance_bins = 10;

// The table of names is rebuilt once it holds this many more than twice those that were last in use.
constexpr std::size_t spare_node_names = 1024;

using BinValues = std::map<std::pair<Series, Timestamp>, SampledValue>;
using ValuesByBin = std::map<BinIndex, BinValues>;
using RowsByBin = std::map<BinIndex, std::vector<Row>>;

// Whether another bin than this one lies within `reach` of it.
template <typename Bins>
bool has_neighbour(const Bins& bins, BinIndex bin, std::int64_t reach) {
  auto nearest = bins.lower_bound(bin - reach);
  if (nearest != bins.end() && nearest->first == bin) ++nearest;
  return nearest != bins.end() && nearest->first <= bin + reach;
}

ClosedBin summarise(BinIndex index, const BinValues& values, NodeNames nodes) {
  ClosedBin bin{.index = index, .nodes = std::move(nodes)};
  for (auto entry = values.begin(); entry != values.end();) {
    const Series series = entry->first.first;
    SampledMean all;
    for (; entry != values.end() && entry->first.first == series; ++entry) all.add(entry->second);
    if (bin.matrices.empty() || bin.matrices.back().measure != series.measure) {
      bin.matrices.push_back({series.measure});
    }
    bin.matrices.back().cells.push_back(all.mean().to_cell(series.measure, series.pair));
  }
  return bin;
}

}  // namespace

struct MeasurementBinner::State {
  void tick(Timestamp time) {
    const Duration step = now ? time - *now : 0s;
    const bool jumped =
        std::chrono::abs(step) > std::max(longest_ordinary_step, longest_ordinary_step_bins * grid.width);
    if (jumped) first_live_bin.reset();
    if (!now) steady_now = time;
    if (step > 0s) {
      silence += step;
      if (!jumped) steady_now += step;
    }
    now = time;
  }

  // A clock that was set back must not turn a feed that carries on into strays.
  Timestamp present() const { return std::max(now.value_or(steady_now), steady_now); }
  // Senders' clocks differ a little from ours.
  Duration skew() const { return std::max(lateness, grid.width); }
  std::int64_t reach() const {
    return std::max(neighbour_distance / grid.width, neighbour_distance_bins) + lateness / grid.width;
  }
  BinIndex first_open_at(Timestamp time) const { return grid.bin_of(time - lateness); }
  bool is_live(BinIndex bin, Timestamp time) const {
    return bin >= first_open_at(time) && bin <= grid.bin_of(time + skew());
  }

  bool is_near_others(BinIndex bin, const RowsByBin& body) const {
    return open.contains(bin) || (last_closed && bin - *last_closed <= reach()) ||
           has_neighbour(open, bin, reach()) || has_neighbour(body, bin, reach()) ||
           has_neighbour(unconfirmed, bin, reach());
  }

  // Takes out of the body the bins that have no other near them.
  RowsByBin take_isolated_bins(RowsByBin& body, Timestamp time) const {
    RowsByBin isolated;
    for (auto entry = body.begin(); entry != body.end();) {
      const auto current = entry++;
      if (!is_near_others(current->first, body)) isolated.insert(body.extract(current));
    }
    if (!body.empty() || isolated.empty()) return isolated;
    // With nothing else to go by, accept a bin that agrees with the wall clock, or else the very first one.
    if (is_live(isolated.rbegin()->first, time)) {
      body.insert(isolated.extract(std::prev(isolated.end())));
    } else if (!newest) {
      body.insert(isolated.extract(
          std::ranges::max_element(isolated, {}, [](const auto& bin) { return bin.second.size(); })));
    }
    return isolated;
  }

  void store(BinValues& bin, const std::vector<Row>& rows, const Rows& trace, const NodeNames& names) {
    const std::size_t before = bin.size();
    for (const Row& row : rows) {
      const auto& [measure, pair] = trace.series[row.series];
      const NodeId origin = nodes.intern(name_of(names, pair.origin));
      const Series series{measure, {origin, nodes.intern(name_of(names, pair.destination))}};
      bin.insert_or_assign(bin.end(), {series, row.time}, trace.values.of(row));
    }
    held_values += bin.size() - before;
  }

  void discard(ValuesByBin& bins) {
    for (const auto& [index, values] : bins) held_values -= values.size();
    bins.clear();
  }

  // An isolated bin may be the first after a long gap. It is kept if the next body lands near it.
  void confirm_or_discard(const RowsByBin& body) {
    if (body.empty()) return;
    if (!unconfirmed.empty()) {
      const BinIndex bin = unconfirmed.begin()->first;
      const bool confirmed = body.contains(bin) || has_neighbour(body, bin, reach());
      if (confirmed && (!last_closed || bin > *last_closed)) open.merge(unconfirmed);
      discard(unconfirmed);
    }
    // The very first bin was taken on trust; if the feed lies far before it, it would close all of the feed.
    if (!last_closed && !first_live_bin && open.size() == 1 &&
        open.begin()->first - body.rbegin()->first > reach()) {
      discard(open);
      newest.reset();
    }
  }

  void close(BinIndex index, std::vector<ClosedBin>& closed) {
    const auto entry = open.extract(index);
    closed.push_back(entry ? summarise(index, entry.mapped(), nodes.names())
                           : ClosedBin{index, nodes.names()});
    if (entry) held_values -= entry.mapped().size();
  }

  void close_held_before(BinIndex limit, std::vector<ClosedBin>& closed) {
    while (!open.empty() && open.begin()->first < limit) close(open.begin()->first, closed);
  }

  // Nodes come and go, and the names of those that went must not pile up.
  void forget_unused_nodes() {
    if (nodes.size() < 2 * nodes_in_use + spare_node_names) return;
    const NodeNames names = std::exchange(nodes, {}).names();
    for (ValuesByBin* bins : {&open, &unconfirmed}) {
      for (auto& [index, values] : *bins) {
        BinValues old = std::exchange(values, {});
        while (!old.empty()) {
          auto entry = old.extract(old.begin());
          Pair& pair = entry.key().first.pair;
          pair = {nodes.intern(name_of(names, pair.origin)), nodes.intern(name_of(names, pair.destination))};
          values.insert(std::move(entry));
        }
      }
    }
    nodes_in_use = nodes.size();
  }

  BinGrid grid;
  Duration lateness;
  BinnerLimits limits;

  NodeTable nodes;
  std::size_t nodes_in_use = 0;
  ValuesByBin open;
  ValuesByBin unconfirmed;  // at most one: the isolated bin of the last body
  std::size_t held_values = 0;
  std::optional<BinIndex> last_closed;
  std::optional<Timestamp> newest;         // of the accepted measurements
  std::optional<BinIndex> first_live_bin;  // of the open ones; set while the input is live

  std::optional<Timestamp> now;
  Timestamp steady_now;  // the clock without its jumps, since it last agreed with a measurement
  Duration silence{0};
};

MeasurementBinner::MeasurementBinner(const Timing& timing, BinnerLimits limits)
    : state_(std::make_unique<State>(
          State{.grid = timing.grid, .lateness = timing.lateness, .limits = limits})) {}

MeasurementBinner::~MeasurementBinner() = default;

Receipt MeasurementBinner::add(std::string_view body, Timestamp now, Measure measure, const TimeZone& zone) {
  State& state = *state_;
  const TraceOptions options{.measure = measure,
                             .timezone = zone,
                             .limits = {.nodes = state.limits.nodes, .values = state.limits.open_values}};
  Rows trace(options.limits);
  text::File input = text::File::from_memory(std::string(body_name), body);
  read_trace(input, {options}, trace);
  state.tick(now);

  Receipt receipt;
  RowsByBin bins;
  for (const Row& row : trace.rows) {
    if (!row.is_measured()) continue;
    const BinIndex bin = state.grid.bin_of(row.time);
    if (state.last_closed && bin <= *state.last_closed) {
      ++receipt.late;
    } else if (row.time > state.present() + state.skew()) {
      ++receipt.stray;
    } else {
      bins[bin].push_back(row);
      ++receipt.accepted;
    }
  }
  if (state.held_values + receipt.accepted > state.limits.open_values) {
    throw InputError(body_name,
                     fmt::format("with it, more than the limit of {} values would wait for their bins to "
                                 "close; send it again later, or in parts",
                                 state.limits.open_values));
  }

  const RowsByBin isolated = state.take_isolated_bins(bins, now);
  const NodeNames names = trace.nodes.names();
  state.confirm_or_discard(bins);
  for (const auto& [bin, rows] : bins) {
    state.store(state.open[bin], rows, trace, names);
    state.newest = std::max(state.newest.value_or(Timestamp()), std::ranges::max(rows, {}, &Row::time).time);
    state.silence = 0s;
    if (state.is_live(bin, now)) {
      state.first_live_bin = std::min(state.first_live_bin.value_or(bin), bin);
      state.steady_now = now;
    }
  }
  for (const auto& [bin, rows] : isolated) {
    receipt.accepted -= rows.size();
    receipt.stray += rows.size();
  }
  if (!isolated.empty()) {
    const auto& [bin, rows] = *isolated.rbegin();
    if (!state.unconfirmed.contains(bin)) state.discard(state.unconfirmed);
    state.store(state.unconfirmed[bin], rows, trace, names);
  }
  state.forget_unused_nodes();
  return receipt;
}

Watermark MeasurementBinner::watermark(Timestamp now) {
  State& state = *state_;
  state.tick(now);
  if (state.first_live_bin) return Live{now, *state.first_live_bin};
  if (state.newest) return Backfill{state.present(), *state.newest, state.silence};
  return Idle{};
}

std::optional<BinIndex> MeasurementBinner::last_held_before(BinIndex limit) {
  const auto next = state_->open.lower_bound(limit);
  return next == state_->open.begin() ? std::nullopt : std::optional(std::prev(next)->first);
}

std::vector<ClosedBin> MeasurementBinner::close_through(BinIndex last) {
  State& state = *state_;
  std::vector<ClosedBin> closed;
  if (state.first_live_bin && state.now) {
    // A live bin closes even if it is empty, but only once our own clock has passed it.
    const BinIndex first = *state.first_live_bin;
    const BinIndex end = std::min(last + 1, state.first_open_at(*state.now));
    state.close_held_before(std::min(first, end), closed);
    for (BinIndex bin = first; bin < end; ++bin) state.close(bin, closed);
    state.first_live_bin = std::max(first, last + 1);
  }
  state.close_held_before(last + 1, closed);
  state.last_closed = std::max(state.last_closed.value_or(last), last);
  return closed;
}

std::vector<ClosedBin> MeasurementBinner::open_bins() {
  std::vector<ClosedBin> bins;
  bins.reserve(state_->open.size());
  for (const auto& [index, values] : state_->open)
    bins.push_back(summarise(index, values, state_->nodes.names()));
  return bins;
}

}  // namespace lacuna::ingest
