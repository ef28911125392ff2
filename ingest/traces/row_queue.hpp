// A trace's rows in order of time, from when they are read until their bins are made. The first few million
// wait in memory and the rest in a temporary file, so that memory does not follow the length of the trace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <future>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "ingest/traces/rows.hpp"

namespace lacuna::ingest {

// The rows that have one time.
struct TimeRun {
  Timestamp time;
  std::uint32_t rows = 0;
  std::uint32_t first_position = 0;
};

// How often each gap occurs.
using Gaps = std::map<Duration, std::size_t>;

// Trouble with the temporary file throws Error.
class RowQueue {
  // A row without its time.
  struct Entry {
    double value = 0;
    std::uint32_t series = 0;
    std::uint32_t position = 0;
  };

 public:
  explicit RowQueue(std::size_t memory_rows) : memory_rows_(memory_rows) {}

  // Takes rows until one is earlier than the last, and returns how many it took.
  std::size_t push(std::span<const Row> rows);
  bool push(const Row& row) { return push({&row, 1}) == 1; }

  std::size_t size() const { return size_; }
  const std::vector<TimeRun>& runs() const { return runs_; }
  // Between one row of a series and its next. A second row at the same time is a gap of zero.
  const Gaps& series_gaps() const { return series_gaps_; }

  // Whole runs.
  struct Stretch {
    std::size_t first_run = 0;
    std::size_t first_row = 0;
    std::size_t end_row = 0;
  };

  // Must come between the last push and the making of readers of stretches, which any threads may then use.
  void finish_writing();

  // Goes through rows in order. None may be pushed meanwhile.
  class Reader {
   public:
    explicit Reader(RowQueue& queue) : Reader(queue, {.end_row = queue.size_}) { queue.finish_writing(); }
    Reader(const RowQueue& queue, Stretch stretch)
        : queue_(&queue), rows_read_(stretch.first_row), end_row_(stretch.end_row), run_(stretch.first_run) {}

    bool is_done() const { return rows_read_ == end_row_; }
    std::size_t rows_read() const { return rows_read_; }
    Timestamp next_time() const { return queue_->runs_[run_].time; }

    Row next() {
      if (next_ == end_) load_block();
      const Row row{next_time(), next_->value, next_->series, next_->position};
      ++next_;
      ++rows_read_;
      if (++in_run_ == queue_->runs_[run_].rows) {
        ++run_;
        in_run_ = 0;
      }
      return row;
    }

   private:
    void load_block();

    const RowQueue* queue_;
    std::vector<Entry> loaded_;
    const Entry* next_ = nullptr;
    const Entry* end_ = nullptr;
    std::size_t rows_read_;  // counting those before the stretch
    std::size_t end_row_;
    std::size_t run_;
    std::uint32_t in_run_ = 0;
  };

 private:
  struct CloseFile {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void add_to_run(std::span<const Row> rows);
  void close_block();

  std::size_t memory_rows_;
  std::size_t size_ = 0;
  std::vector<TimeRun> runs_;
  Gaps series_gaps_;
  std::vector<Timestamp> last_times_;  // by series
  // The rows come in blocks: those in memory, then those in the file, and last the one that is not yet full.
  std::vector<std::vector<Entry>> held_;
  std::unique_ptr<std::FILE, CloseFile> file_;
  std::size_t filed_blocks_ = 0;
  std::vector<Entry> open_;
  std::future<std::vector<Entry>> written_;  // gives the block back
};

}  // namespace lacuna::ingest
