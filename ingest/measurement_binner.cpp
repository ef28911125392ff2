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

using OpenBin = std::map<std::pair<Series, Timestamp>, double>;
using OpenBins = std::map<BinIndex, OpenBin>;
using RowsByBin = std::map<BinIndex, std::vector<Row>>;

// Whether another bin than this one lies within `reach` of it.
template <typename Bins>
bool has_neighbour(const Bins& bins, BinIndex bin, std::int64_t reach) {
  auto nearest = bins.lower_bound(bin - reach);
  if (nearest != bins.end() && nearest->first == bin) ++nearest;
  return nearest != bins.end() && nearest->first <= bin + reach;
}

ClosedBin summarise(BinIndex index, const OpenBin& values, NodeNames nodes) {
  ClosedBin bin{.index = index, .nodes = std::move(nodes)};
  for (auto entry = values.begin(); entry != values.end();) {
    const Series series = entry->first.first;
    double sum = 0;
    double count = 0;
    for (; entry != values.end() && entry->first.first == series; ++entry, ++count) sum += entry->second;
    if (bin.matrices.empty() || bin.matrices.back().measure != series.measure) {
      bin.matrices.push_back({series.measure});
    }
    bin.matrices.back().cells.push_back({series.pair, sum / count});
  }
  return bin;
}

}  // namespace

struct MeasurementBinner::State {
  void tick(Timestamp time) {
    const Duration step = now ? time - *now : 0s;
    const bool jumped = std::chrono::abs(step) > std::max<Duration>(10min, 10 * grid.width);
    if (jumped) next_live_bin.reset();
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
  std::int64_t reach() const { return std::max<std::int64_t>(24h / grid.width, 10) + lateness / grid.width; }
  BinIndex first_open_at(Timestamp time) const { return grid.bin_of(time - lateness); }
  bool is_live(BinIndex bin, Timestamp time) const {
    return bin >= first_open_at(time) && bin <= grid.bin_of(time + skew());
  }

  bool has_company(BinIndex bin, const RowsByBin& body) const {
    return open.contains(bin) || (last_closed && bin - *last_closed <= reach()) ||
           has_neighbour(open, bin, reach()) || has_neighbour(body, bin, reach()) ||
           has_neighbour(doubtful, bin, reach());
  }

  // Takes out of the body the bins that have no other near them.
  RowsByBin take_lone_bins(RowsByBin& body, Timestamp time) const {
    RowsByBin lone;
    for (auto entry = body.begin(); entry != body.end();) {
      const auto current = entry++;
      if (!has_company(current->first, body)) lone.insert(body.extract(current));
    }
    if (!body.empty() || lone.empty()) return lone;
    // With nothing else to go by, believe a bin that the clock vouches for, or else the very first one.
    if (is_live(lone.rbegin()->first, time)) {
      body.insert(lone.extract(std::prev(lone.end())));
    } else if (!newest) {
      body.insert(lone.extract(
          std::ranges::max_element(lone, {}, [](const auto& bin) { return bin.second.size(); })));
    }
    return lone;
  }

  void store(OpenBin& bin, const std::vector<Row>& rows, const Rows& trace, const NodeNames& names) {
    const std::size_t before = bin.size();
    for (const Row& row : rows) {
      const auto& [measure, pair] = trace.series[row.series];
      const NodeId origin = nodes.intern(name_of(names, pair.origin));
      const Series series{measure, {origin, nodes.intern(name_of(names, pair.destination))}};
      bin.insert_or_assign(bin.end(), {series, row.time}, row.value);
    }
    held_values += bin.size() - before;
  }

  void discard(OpenBins& bins) {
    for (const auto& [index, values] : bins) held_values -= values.size();
    bins.clear();
  }

  // A lone bin may be the first after a long gap. The next body tells.
  void settle_doubts(const RowsByBin& body) {
    if (body.empty()) return;
    if (!doubtful.empty()) {
      const BinIndex bin = doubtful.begin()->first;
      const bool confirmed = body.contains(bin) || has_neighbour(body, bin, reach());
      if (confirmed && (!last_closed || bin > *last_closed)) open.merge(doubtful);
      discard(doubtful);
    }
    // The very first bin was taken on trust; if the feed lies far before it, it would close all of the feed.
    if (!last_closed && !next_live_bin && open.size() == 1 &&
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
    last_closed = index;
  }

  void close_held_before(BinIndex limit, std::vector<ClosedBin>& closed) {
    while (!open.empty() && open.begin()->first < limit) close(open.begin()->first, closed);
  }

  // Nodes come and go, and the names of those that went must not pile up.
  void forget_unused_nodes() {
    if (nodes.size() < 2 * nodes_in_use + 1024) return;
    const NodeNames names = std::exchange(nodes, {}).names();
    for (OpenBins* bins : {&open, &doubtful}) {
      for (auto& [index, values] : *bins) {
        OpenBin old = std::exchange(values, {});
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
  OpenBins open;
  OpenBins doubtful;  // at most one
  std::size_t held_values = 0;
  std::optional<BinIndex> last_closed;
  std::optional<Timestamp> newest;        // of the accepted measurements
  std::optional<BinIndex> next_live_bin;  // set while the clock closes bins

  std::optional<Timestamp> now;
  Timestamp steady_now;  // the clock without its jumps, since it last agreed with a measurement
  Duration silence{0};
};

MeasurementBinner::MeasurementBinner(BinGrid grid, Duration lateness, BinnerLimits limits)
    : state_(std::make_unique<State>(State{.grid = grid, .lateness = lateness, .limits = limits})) {}

MeasurementBinner::~MeasurementBinner() = default;

Receipt MeasurementBinner::add(std::string_view body, Timestamp now) {
  State& state = *state_;
  const TraceOptions options{.limits = {.nodes = state.limits.nodes, .values = state.limits.open_values}};
  Rows trace(options.limits);
  text::Input input = text::Input::from_memory(std::string(body_name), body);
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

  const RowsByBin lone = state.take_lone_bins(bins, now);
  const NodeNames names = trace.nodes.names();
  state.settle_doubts(bins);
  for (const auto& [bin, rows] : bins) {
    state.store(state.open[bin], rows, trace, names);
    state.newest = std::max(state.newest.value_or(Timestamp()), std::ranges::max(rows, {}, &Row::time).time);
    state.silence = 0s;
    if (state.is_live(bin, now)) {
      state.next_live_bin = std::min(state.next_live_bin.value_or(bin), bin);
      state.steady_now = now;
    }
  }
  for (const auto& [bin, rows] : lone) {
    receipt.accepted -= rows.size();
    receipt.stray += rows.size();
  }
  if (!lone.empty()) {
    const auto& [bin, rows] = *lone.rbegin();
    if (!state.doubtful.contains(bin)) state.discard(state.doubtful);
    state.store(state.doubtful[bin], rows, trace, names);
  }
  state.forget_unused_nodes();
  return receipt;
}

std::vector<ClosedBin> MeasurementBinner::advance(Timestamp now) {
  State& state = *state_;
  state.tick(now);
  std::vector<ClosedBin> closed;
  if (state.next_live_bin) {
    BinIndex& bin = *state.next_live_bin;
    const BinIndex limit = state.first_open_at(now);
    state.close_held_before(std::min(bin, limit), closed);
    if (state.last_closed) bin = std::max(bin, *state.last_closed + 1);
    for (; bin < limit; ++bin) state.close(bin, closed);
  } else if (state.newest) {
    const bool silent = state.silence >= std::max<Duration>(state.lateness, 1s);
    const Timestamp time = silent ? state.present() : std::min(*state.newest, state.present());
    state.close_held_before(state.first_open_at(time), closed);
  }
  return closed;
}

std::vector<ClosedBin> MeasurementBinner::flush() {
  std::vector<ClosedBin> closed;
  if (!state_->open.empty()) state_->close_held_before(state_->open.rbegin()->first + 1, closed);
  return closed;
}

std::vector<ClosedBin> MeasurementBinner::open_bins() const {
  std::vector<ClosedBin> bins;
  bins.reserve(state_->open.size());
  for (const auto& [index, values] : state_->open)
    bins.push_back(summarise(index, values, state_->nodes.names()));
  return bins;
}

void MeasurementBinner::resume_after(BinIndex last_closed) {
  State& state = *state_;
  std::vector<ClosedBin> already_closed;
  state.close_held_before(last_closed + 1, already_closed);
  state.last_closed = last_closed;
}

}  // namespace lacuna::ingest
