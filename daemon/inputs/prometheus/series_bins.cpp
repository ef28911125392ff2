#include "daemon/inputs/prometheus/series_bins.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "ingest/text/unicode.hpp"
#include "ingest/traces/options.hpp"

namespace lacuna::daemon {
namespace {

class SeriesBinner {
 public:
  SeriesBinner(const RangeAnswer& answer, const PrometheusOptions& options, BinGrid grid, BinIndex first,
               BinIndex last)
      : answer_(answer), options_(options), grid_(grid), first_(first), cells_(last - first + 1) {}

  SeriesBins run() && {
    const std::vector<PairSeries> pairs = find_pairs();
    for (const PairSeries& series : pairs) add(series, pairs);
    if (rises_ >= least_counter_rises && falls_ * least_counter_rises <= rises_) {
      result_.warnings.emplace_back(
          "the values almost never fall; if the metric is a counter, ask for rate(METRIC[$__interval])");
    }
    for (std::vector<Cell>& cells : cells_) {
      std::erase_if(cells, [](const Cell& cell) { return std::isnan(cell.value); });
      result_.values += cells.size();
      result_.bins.push_back({.index = first_ + std::ssize(result_.bins), .nodes = nodes_.names()});
      if (!cells.empty()) result_.bins.back().matrices.push_back({options_.measure, std::move(cells)});
    }
    return std::move(result_);
  }

 private:
  static constexpr std::size_t least_counter_rises = 100;  // for each fall, which a restart would cause
  static constexpr double largest_value = 1e30;            // as in a trace
  static constexpr double largest_ratio = 2;  // a quotient of two rates may pass 1, but only a little

  struct PairSeries {
    Pair pair;
    const RangeSeries* series;
  };

  // In the order of the pairs.
  std::vector<PairSeries> find_pairs() {
    std::vector<PairSeries> pairs;
    std::string lack;
    for (const RangeSeries& series : answer_.series) {
      const auto origin = node_of(series, options_.origin_label, lack);
      const auto destination = node_of(series, options_.destination_label, lack);
      if (!origin || !destination) continue;
      const Pair pair{*origin, *destination};
      if (series.has_histograms) {
        result_.fault = "the query gives histograms; take histogram_quantile() or histogram_count() of them";
      } else if (pair.is_total() && options_.measure->totals != Totals::sum) {
        result_.fault = "a node is called \"*\", which marks a measured total, and only traffic has those";
      } else {
        pairs.push_back({pair, &series});
      }
    }
    if (!lack.empty() && pairs.empty()) result_.fault = lack;
    if (!lack.empty() && !pairs.empty()) result_.warnings.push_back("some series are left out: " + lack);
    std::ranges::stable_sort(pairs, {}, &PairSeries::pair);
    return pairs;
  }

  // `lack` is set for the first series that does not have its label.
  std::optional<NodeId> node_of(const RangeSeries& series, const std::string& label, std::string& lack) {
    if (label.empty()) return any_node;
    const auto found = series.labels.find(label);
    if (found == series.labels.end() || found->second.empty()) {
      if (lack.empty()) lack = lack_of(label, series);
      return std::nullopt;
    }
    constexpr std::size_t most_bytes = ingest::TraceLimits().name_bytes;
    const std::string& name = found->second;
    if (name.size() <= most_bytes && name.find('\0') == std::string::npos) return nodes_.intern(name);
    result_.fault = fmt::format(
        "the name {} holds a NUL character or is longer than the limit of {} bytes; change it with "
        "label_replace()",
        text::quote(name), most_bytes);
    return std::nullopt;
  }

  static std::string lack_of(const std::string& label, const RangeSeries& series) {
    constexpr std::size_t most_listed = 30;
    std::vector<std::string> names;
    for (const auto& [name, value] : series.labels) {
      if (name != "__name__" && names.size() < most_listed) names.push_back(text::quote(name));
    }
    return fmt::format("a series has no label {}, {}; name a label that it has, or keep this one in by (...)",
                       text::quote(label),
                       names.empty() ? "nor any other" : fmt::format("only {}", fmt::join(names, ", ")));
  }

  // Two series may stand for one pair in turn, as when a pod is replaced, but not at the same time.
  void add(const PairSeries& own, const std::vector<PairSeries>& all) {
    const bool lower_bound = answer_.is_partial && options_.measure->totals == Totals::sum;
    double previous = NAN;
    for (const auto& [time, value] : own.series->points) {
      const std::int64_t at = grid_.bin_of(time - Duration(1)) - first_;
      if (at < 0 || at >= std::ssize(cells_) || !is_usable(value)) continue;
      rises_ += value > previous ? 1 : 0;
      falls_ += value < previous ? 1 : 0;
      previous = value;
      std::vector<Cell>& cells = cells_[at];
      if (cells.empty() || cells.back().pair != own.pair) {
        cells.push_back({.pair = own.pair, .value = value + 0.0, .lower_bound = lower_bound});  // not -0
      } else {
        cells.back().value = NAN;
        if (result_.fault.empty()) result_.fault = clash_of(own, all);
      }
    }
  }

  bool is_usable(double value) {
    if (value >= 0 && value <= std::min(options_.measure->most, largest_value)) return true;
    if (!std::isfinite(value)) return false;
    if (options_.measure->kind == MeasureKind::ratio && value > largest_ratio) {
      if (result_.fault.empty())
        result_.fault = fmt::format("{} is not a share from 0 to 1; divide percentages by 100", value);
    } else if (!std::exchange(has_outliers_, true)) {
      result_.warnings.push_back(
          fmt::format("values outside 0 to {} are taken as missing; clamp() would keep them",
                      std::min(options_.measure->most, largest_value)));
    }
    return false;
  }

  std::string clash_of(const PairSeries& own, const std::vector<PairSeries>& all) {
    const RangeSeries& other = *std::ranges::lower_bound(all, own.pair, {}, &PairSeries::pair)->series;
    std::vector<std::pair<std::string, std::string>> unshared;
    std::ranges::set_symmetric_difference(own.series->labels, other.labels, std::back_inserter(unshared));
    std::vector<std::string> kept{options_.origin_label, options_.destination_label};
    std::erase(kept, "");
    return fmt::format(
        "several series stand for {} to {} at once{}; choose one with a matcher, or join them with {} by "
        "({}) "
        "(...)",
        text::quote(name_of(nodes_.names(), own.pair.origin)),
        text::quote(name_of(nodes_.names(), own.pair.destination)),
        unshared.empty() ? "" : ", and differ in the label " + text::quote(unshared.front().first),
        options_.measure->totals == Totals::sum ? "sum" : "avg", fmt::join(kept, ", "));
  }

  const RangeAnswer& answer_;
  const PrometheusOptions& options_;
  BinGrid grid_;
  BinIndex first_;
  NodeTable nodes_;
  std::vector<std::vector<Cell>> cells_;  // of each bin
  std::size_t rises_ = 0;
  std::size_t falls_ = 0;
  bool has_outliers_ = false;
  SeriesBins result_;
};

}  // namespace

SeriesBins bin_series(const RangeAnswer& answer, const PrometheusOptions& options, BinGrid grid,
                      BinIndex first, BinIndex last) {
  return SeriesBinner(answer, options, grid, first, last).run();
}

}  // namespace lacuna::daemon
