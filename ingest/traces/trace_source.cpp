#include "ingest/traces/trace_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "ingest/recording.hpp"
#include "ingest/text/header.hpp"
#include "ingest/traces/readers.hpp"
#include "ingest/traces/timing.hpp"

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;

// Without regard to case, Unicode spelling, invisible characters, padding or a final point.
std::string likeness_of(const std::string& name) {
  std::string likeness(text::trim(text::fold_case(name)));
  if (likeness.ends_with('.')) likeness.pop_back();
  return likeness;
}

// Names are compared exactly, but two that are much alike are likely a slip.
void warn_of_twin_names(const std::vector<std::string>& names, const TraceContext& context) {
  if (!context.on_warning) return;
  std::unordered_map<std::string, std::string_view> by_likeness;
  for (const std::string& name : names) {
    if (const auto [twin, is_new] = by_likeness.try_emplace(likeness_of(name), name); !is_new) {
      context.on_warning(fmt::format("{} and {} are read as two nodes, since their characters differ",
                                     text::quote(twin->second), text::quote(name)));
      return;
    }
  }
}

class TraceSource final : public Recording {
 public:
  TraceSource(RowQueue queue, Rows trace, const TraceContext& context)
      : Recording(Duration::zero()),
        queue_(std::move(queue)),
        workers_(context.options.workers),
        cadence_(find_cadence(queue_, trace, context.bin)),
        duplicates_(context.options.duplicates),
        averages_(context.bin || cadence_.grid.width < 1s) {
    grid_.width = context.bin.value_or(std::max<Duration>(cadence_.grid.width, 1s));
    grid_.phase = std::chrono::floor<std::chrono::seconds>(cadence_.grid.phase);
    check_span(trace, context.options.limits.bins);
    if (duplicates_ == Duplicates::refuse) check_duplicates(trace);
    number_by_name(trace);

    values_ = std::move(trace.values);
    queue_.finish_writing();
  }

  BinGrid grid() const override { return grid_; }

  double progress() const override {
    return static_cast<double>(next_row_) / static_cast<double>(queue_.size());
  }

 private:
  // Every row has been read and sorted, so the bins are complete. They close a few at a time, which saves
  // memory and lets the cores share them.
  std::optional<Timestamp> read_on() override {
    constexpr std::size_t enough_rows = 500'000;
    const std::vector<TimeRun>& runs = queue_.runs();
    if (next_run_ == runs.size()) return std::nullopt;
    std::size_t run = next_run_;
    for (std::size_t rows = runs[run].rows; rows < enough_rows && run + 1 < runs.size();)
      rows += runs[++run].rows;
    return runs[run].time;
  }
  Watermark watermark(Timestamp now) override { return Complete{bin_of(now)}; }

  std::vector<ClosedBin> close_through(BinIndex last) override {
    constexpr std::size_t rows_per_group = 16'000;
    std::vector<ClosedBin> closed;
    std::vector<RowQueue::Stretch> stretches;  // of each bin
    for (; next_run_ < queue_.runs().size(); ++next_run_) {
      const TimeRun& run = queue_.runs()[next_run_];
      const BinIndex bin = bin_of(run.time);
      if (bin > last) break;
      if (closed.empty() || closed.back().index != bin) {
        closed.push_back({.index = bin, .nodes = nodes_});
        stretches.push_back({next_run_, next_row_});
      }
      stretches.back().end_row = next_row_ += run.rows;
    }
    if (closed.empty()) return closed;
    const std::size_t group_bins =
        rows_per_group * closed.size() / (next_row_ - stretches.front().first_row) + 1;
    workers_.for_groups(closed.size(), group_bins, [&](std::size_t first, std::size_t end) {
      RowQueue::Reader reader(
          queue_, {stretches[first].first_run, stretches[first].first_row, stretches[end - 1].end_row});
      std::vector<Row> rows;
      for (std::size_t bin = first; bin < end; ++bin) {
        rows.clear();
        rows.reserve(stretches[bin].end_row - stretches[bin].first_row);
        while (reader.rows_read() < stretches[bin].end_row) {
          const Row row = reader.next();
          if (row.is_measured()) rows.emplace_back(row.time, row.value, ranks_[row.series], row.position);
        }
        add_cells(rows, closed[bin]);
      }
    });
    return closed;
  }

  // The rows' series are ranks. Here and above, emplace_back spares the processor from reading a whole struct
  // that it has only just written in pieces, which stalls it.
  void add_cells(std::vector<Row>& rows, ClosedBin& bin) const {
    if (!std::ranges::is_sorted(rows, {}, &Row::series))
      std::ranges::sort(rows, {},
                        [](const Row& row) { return std::tuple(row.series, row.time, row.position); });
    for (auto first = rows.begin(); first != rows.end();) {
      const auto last =
          std::find_if(first, rows.end(), [&](const Row& row) { return row.series != first->series; });
      const Series& series = series_[first->series];
      if (bin.matrices.empty() || bin.matrices.back().measure != series.measure) {
        const auto is_same_measure = [&](const Row& row) {
          return series_[row.series].measure == series.measure;
        };
        bin.matrices.emplace_back(Matrix{series.measure})
            .cells.reserve(std::partition_point(first, rows.end(), is_same_measure) - first);
      }
      const Cell cell = value_of({first, last}, series.measure).to_cell(series.measure, series.pair);
      bin.matrices.back().cells.emplace_back(cell.pair, cell.value, cell.quantum);
      first = last;
    }
  }

  BinIndex bin_of(Timestamp time) const { return grid_.bin_of(cadence_.snap(time)); }

  // Of two rows of one series. Where the bin width was asked for, values at different times are averaged.
  bool are_duplicates(const Row& earlier, const Row& later) const {
    return averages_ ? earlier.time == later.time : cadence_.snap(earlier.time) == cadence_.snap(later.time);
  }

  // Values whose totals are means cannot be added up, so they are averaged in either case.
  SampledValue settle(std::span<const Row> duplicates, Measure measure) const {
    if (duplicates_ == Duplicates::first) return values_.of(duplicates.front());
    if (duplicates_ == Duplicates::last) return values_.of(duplicates.back());
    SampledMean all;
    for (const Row& row : duplicates) all.add(values_.of(row));
    const bool adds_up = duplicates_ == Duplicates::sum && measure->totals == Totals::sum;
    return adds_up ? SampledValue{all.sum()} : all.mean();
  }

  SampledValue value_of(std::span<const Row> rows, Measure measure) const {
    if (rows.size() == 1) return values_.of(rows.front());
    SampledMean all;
    for (auto first = rows.begin(); first != rows.end();) {
      const auto last =
          std::find_if(first, rows.end(), [&](const Row& row) { return !are_duplicates(*first, row); });
      all.add(settle({first, last}, measure));
      first = last;
    }
    return all.mean();
  }

  void check_span(const Rows& trace, std::int64_t most_bins) const {
    const TimeRun& first = queue_.runs().front();
    const TimeRun& last = queue_.runs().back();
    if (bin_of(last.time) - bin_of(first.time) < most_bins) return;
    throw InputError(
        trace.place_of(last.first_position),
        fmt::format("from {} ({}) to {} is more than the limit of {} bins of {}; correct the time, or "
                    "choose a wider --bin",
                    format_time(first.time), trace.place_of(first.first_position), format_time(last.time),
                    most_bins, format_duration(grid_.width)));
  }

  void check_duplicates(Rows& trace) {
    if (queue_.series_gaps().empty() || queue_.series_gaps().begin()->first >= grid_.width) return;
    std::vector<std::optional<Row>> latest(trace.series.size());
    for (RowQueue::Reader reader(queue_); !reader.is_done();) {
      const Row row = reader.next();
      if (!row.is_measured()) continue;
      const std::optional<Row> earlier = std::exchange(latest[row.series], row);
      if (!earlier || row.time - earlier->time >= grid_.width || !are_duplicates(*earlier, row)) continue;
      const NodeNames names = trace.nodes.names();
      const Pair pair = trace.series[row.series].pair;
      throw InputError(
          trace.place_of(row.position),
          fmt::format(
              "a duplicate value for {} to {} in the bin of {}, after the one at {}; say what to keep with "
              "--duplicates first, last, sum or mean{}",
              text::quote(name_of(names, pair.origin)), text::quote(name_of(names, pair.destination)),
              format_time(grid_.start_of(bin_of(row.time))), trace.place_of(earlier->position),
              earlier->time == row.time ? "" : ", or set the width with --bin"));
    }
  }

  // Afterwards, series sort by their ranks as cells must.
  void number_by_name(Rows& trace) {
    const NodeNames as_read = trace.nodes.names();
    std::vector<std::string> names = *as_read;
    std::ranges::sort(names);
    std::vector<NodeId> numbers;
    numbers.reserve(names.size());
    for (const std::string& name : *as_read) {
      numbers.push_back(static_cast<NodeId>(std::ranges::lower_bound(names, name) - names.begin()));
    }
    nodes_ = std::make_shared<const std::vector<std::string>>(std::move(names));

    for (auto& [measure, pair] : trace.series) {
      pair = renumbered(pair, numbers);
    }
    series_ = trace.series;
    std::ranges::sort(series_);
    for (const Series& series : trace.series)
      ranks_.push_back(std::ranges::lower_bound(series_, series) - series_.begin());
  }

  RowQueue queue_;
  std::size_t next_run_ = 0;  // of the first bin that is not closed
  std::size_t next_row_ = 0;
  Workers workers_;
  Cadence cadence_;
  BinGrid grid_;
  Duplicates duplicates_;
  bool averages_;

  NodeNames nodes_;
  std::vector<Series> series_;
  std::vector<std::uint32_t> ranks_;  // in series_, by a row's number for its series
  SampledValues values_;
};

// A trace that is out of order has to be sorted in memory.
void queue_the_rest(Rows& trace, RowQueue& queue, const TraceLimits& limits) {
  trace.pass_on(0);
  if (trace.rows.empty()) return;
  for (RowQueue::Reader reader(queue); !reader.is_done();) trace.rows.push_back(reader.next());
  queue = RowQueue(limits.memory_rows);
  std::ranges::sort(trace.rows, {}, [](const Row& row) { return std::pair(row.time, row.position); });
  trace.pass_on(0);
}

}  // namespace

std::unique_ptr<BinSource> open_trace(text::FileList& inputs, const SourceOptions& options) {
  if (options.bin && *options.bin < 1s) throw Error("a bin is at least 1s wide");
  RowQueue queue(options.trace.limits.memory_rows);
  Rows trace(options.trace.limits, &queue);
  const auto report = [&] {
    trace.pass_on(1);
    if (options.on_reading) options.on_reading(inputs.progress());
  };
  const TraceContext context{options.trace, options.bin, report, options.on_warning};
  std::string name;
  while (text::File* input = inputs.current()) {
    name = name.empty() ? input->name() : "the inputs";
    read_trace(*input, context, trace);
    inputs.advance();
    report();
  }
  if (trace.series.empty()) throw InputError(name, "no measurements were found");
  queue_the_rest(trace, queue, options.trace.limits);
  drop_strays(queue, trace, context);
  warn_of_twin_names(*trace.nodes.names(), context);
  return std::make_unique<TraceSource>(std::move(queue), std::move(trace), context);
}

}  // namespace lacuna::ingest
