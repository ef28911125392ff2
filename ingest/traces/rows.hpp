// The values of a trace as they were read, in 24 bytes each, before they are put into bins.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/bin.hpp"
#include "ingest/sampled_value.hpp"
#include "ingest/traces/options.hpp"

namespace lacuna::ingest {

struct Series {
  Measure measure = Measure::value;
  Pair pair;

  auto operator<=>(const Series&) const = default;
};

struct Row {
  // Marks a time that the trace names without a value.
  static constexpr std::uint32_t no_series = std::numeric_limits<std::uint32_t>::max();

  Timestamp time;
  double value = 0;  // read it through SampledValues
  std::uint32_t series = no_series;
  std::uint32_t position = 0;  // its line, counted through all inputs

  bool is_measured() const { return series != no_series; }
};

// A value that has samples is kept here, so that the other rows are no larger for it. No value is negative,
// so its row holds minus its number in this list.
class SampledValues {
 public:
  // Returns what the row is to hold.
  double keep(SampledValue value) {
    if (value.samples == 0) return value.value;
    values_.push_back(value);
    return -static_cast<double>(values_.size());
  }

  SampledValue of(const Row& row) const {
    return row.value < 0 ? values_[static_cast<std::size_t>(-row.value) - 1] : SampledValue{row.value};
  }

 private:
  std::deque<SampledValue> values_;
};

class RowQueue;

class Rows {
 public:
  // Rows that come in order of time may be passed on to a queue, which must outlive this.
  explicit Rows(const TraceLimits& limits, RowQueue* queue = nullptr) : limits_(limits), queue_(queue) {}

  // Passes the first rows on, for as long as they are in order of time and more than `kept` are left.
  void pass_on(std::size_t kept);

  // Lines count from here on in this input.
  void begin_input(std::string name);

  // Both throw Error, with the cause, for a bad name and past a limit.
  void add(Timestamp time, std::string_view origin, std::string_view destination, Measure measure,
           SampledValue value, std::size_t line);
  void add_missing(Timestamp time, std::size_t line);

  // The number of a series that has been added before, or else no_series. Any number of threads may ask while
  // none adds. `previous` is that of the row before, since most traces list their series in the same order
  // each time.
  std::uint32_t find(std::string_view origin, std::string_view destination, Measure measure,
                     std::uint32_t previous) const;

  // Adds rows of such series, whose positions are lines counted from `first_line`, which is line 1. There
  // must be room for them: for this many more rows, up to this line.
  void append(std::span<Row> more, std::size_t first_line);
  bool has_room(std::size_t more, std::size_t last_line) const;

  // As "input:line".
  std::string place_of(std::uint32_t position) const;

  std::deque<Row> rows;
  std::size_t taken_rows = 0;  // that have been passed on. While more are added, the last must stay.
  SampledValues values;
  std::vector<Series> series;
  NodeTable nodes;
  std::int64_t timeless_matrices = 0;
  // Where the files state them.
  std::optional<Duration> stated_step;
  std::string stated_unit;

 private:
  struct InputStart {
    std::string name;
    std::uint32_t lines_before = 0;
  };
  struct SeriesHash {
    std::size_t operator()(const Series& key) const noexcept {
      return PairHash{}(key.pair) + key.measure->code;
    }
  };

  std::uint32_t find_soon_after(std::string_view origin, std::string_view destination, Measure measure,
                                std::uint32_t previous) const;
  NodeId node_named(std::string_view name);
  void push(Timestamp time, double value, std::uint32_t index, std::size_t line);

  TraceLimits limits_;
  RowQueue* queue_;
  std::vector<std::string> names_;  // of `nodes`
  std::vector<InputStart> inputs_;
  std::unordered_map<Series, std::uint32_t, SeriesHash> series_indices_;
};

}  // namespace lacuna::ingest
