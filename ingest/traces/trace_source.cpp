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
  TraceSource(Rows trace, const TraceContext& context)
      : Recording(Duration::zero()),
        cadence_(find_cadence(trace, context.bin)),
        duplicates_(context.options.duplicates),
        averages_(context.bin || cadence_.grid.width < 1s),
        total_rows_(trace.rows.size()) {
    grid_.width = context.bin.value_or(std::max<Duration>(cadence_.grid.width, 1s));
    grid_.phase = std::chrono::floor<std::chrono::seconds>(cadence_.grid.phase);
    check_span(trace, context.options.limits.bins);
    if (duplicates_ == Duplicates::refuse) check_duplicates(trace);
    number_by_name(trace);
    rows_ = std::move(trace.rows);
    values_ = std::move(trace.values);
  }

  BinGrid grid() const override { return grid_; }

  double progress() const override {
    return 1 - static_cast<double>(rows_.size()) / static_cast<double>(total_rows_);
  }

 private:
  // Every row has been read and sorted, so the bins are complete. They close one at a time, to save memory.
  std::optional<Timestamp> read_on() override {
    return rows_.empty() ? std::nullopt : std::optional(rows_.front().time);
  }
  Watermark watermark(Timestamp now) override { return Complete{bin_of(now)}; }

  std::vector<ClosedBin> close_through(BinIndex last) override {
    std::vector<ClosedBin> closed;
    while (!rows_.empty() && bin_of(rows_.front().time) <= last) closed.push_back(take_first_bin());
    return closed;
  }

  ClosedBin take_first_bin() {
    ClosedBin bin{.index = bin_of(rows_.front().time), .nodes = nodes_};
    batch_.clear();
    for (Timestamp time = rows_.front().time; !rows_.empty(); rows_.pop_front()) {
      const Row& row = rows_.front();
      if (row.time != std::exchange(time, row.time) && bin_of(time) != bin.index) break;
      if (row.is_measured()) batch_.push_back(row);
    }
    if (!std::ranges::is_sorted(batch_, {}, &Row::series)) {
      std::ranges::sort(batch_, {},
                        [](const Row& row) { return std::tuple(row.series, row.time, row.position); });
    }
    for (auto first = batch_.begin(); first != batch_.end();) {
      const auto last =
          std::find_if(first, batch_.end(), [&](const Row& row) { return row.series != first->series; });
      const Series& series = series_[first->series];
      if (bin.matrices.empty() || bin.matrices.back().measure != series.measure) {
        bin.matrices.push_back({series.measure});
      }
      bin.matrices.back().cells.push_back(
          value_of({first, last}, series.measure).to_cell(series.measure, series.pair));
      first = last;
    }
    return bin;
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
    const Row& first = trace.rows.front();
    const Row& last = trace.rows.back();
    if (bin_of(last.time) - bin_of(first.time) < most_bins) return;
    throw InputError(
        trace.place_of(last),
        fmt::format("from {} ({}) to {} is more than the limit of {} bins of {}; correct the time, or "
                    "choose a wider --bin",
                    format_time(first.time), trace.place_of(first), format_time(last.time), most_bins,
                    format_duration(grid_.width)));
  }

  void check_duplicates(Rows& trace) const {
    std::vector<const Row*> latest(trace.series.size());
    for (const Row& row : trace.rows) {
      if (!row.is_measured()) continue;
      const Row* earlier = std::exchange(latest[row.series], &row);
      if (earlier == nullptr || row.time - earlier->time >= grid_.width || !are_duplicates(*earlier, row))
        continue;
      const NodeNames names = trace.nodes.names();
      const Pair pair = trace.series[row.series].pair;
      throw InputError(
          trace.place_of(row),
          fmt::format(
              "a duplicate value for {} to {} in the bin of {}, after the one at {}; say what to keep with "
              "--duplicates first, last, sum or mean{}",
              text::quote(name_of(names, pair.origin)), text::quote(name_of(names, pair.destination)),
              format_time(grid_.start_of(bin_of(row.time))), trace.place_of(*earlier),
              earlier->time == row.time ? "" : ", or set the width with --bin"));
    }
  }

  // Afterwards, series sort by their numbers as cells must.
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
    std::vector<std::uint32_t> ranks;
    ranks.reserve(series_.size());
    for (const Series& series : trace.series) {
      ranks.push_back(std::ranges::lower_bound(series_, series) - series_.begin());
    }
    for (Row& row : trace.rows) {
      if (row.is_measured()) row.series = ranks[row.series];
    }
  }

  Cadence cadence_;
  BinGrid grid_;
  Duplicates duplicates_;
  bool averages_;
  std::size_t total_rows_;
  NodeNames nodes_;
  std::vector<Series> series_;
  std::deque<Row> rows_;  // shrinks as bins are handed out
  SampledValues values_;
  std::vector<Row> batch_;
};

}  // namespace

std::unique_ptr<BinSource> open_trace(text::FileList& inputs, const SourceOptions& options) {
  if (options.bin && *options.bin < 1s) throw Error("a bin is at least 1s wide");
  const auto report = [&] {
    if (options.on_reading) options.on_reading(inputs.progress());
  };
  const TraceContext context{options.trace, options.bin, report, options.on_warning};
  Rows trace(options.trace.limits);
  std::string name;
  while (text::File* input = inputs.current()) {
    name = name.empty() ? input->name() : "the inputs";
    read_trace(*input, context, trace);
    inputs.advance();
    report();
  }
  if (trace.series.empty()) throw InputError(name, "no measurements were found");
  if (!std::ranges::is_sorted(trace.rows, {}, &Row::time)) {
    std::ranges::sort(trace.rows, {}, [](const Row& row) { return std::pair(row.time, row.position); });
  }
  drop_strays(trace, context);
  warn_of_twin_names(*trace.nodes.names(), context);
  return std::make_unique<TraceSource>(std::move(trace), context);
}

}  // namespace lacuna::ingest
