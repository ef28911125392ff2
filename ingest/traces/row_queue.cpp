#include "ingest/traces/row_queue.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>

#include "core/error.hpp"

namespace lacuna::ingest {
namespace {

constexpr std::size_t block_rows = std::size_t{1} << 16U;

std::string temporary_folder() {
  // Unlike /tmp, /var/tmp is never kept in memory.
  const char* const named = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  return named != nullptr && *named != '\0' ? named : "/var/tmp";
}

[[noreturn]] void fail_to_queue() {
  const std::string cause = std::generic_category().message(errno);
  throw Error(
      fmt::format("cannot keep a long trace's rows in {}: {}; set TMPDIR to a folder with 16 bytes for each",
                  temporary_folder(), cause));
}

std::FILE* open_temporary() {
  std::string path = temporary_folder() + "/lacuna-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) fail_to_queue();
  unlink(path.c_str());
  std::FILE* const file = fdopen(descriptor, "w+");
  if (file == nullptr) fail_to_queue();
  return file;
}

}  // namespace

std::size_t RowQueue::push(std::span<const Row> rows) {
  std::size_t taken = 0;
  while (taken < rows.size()) {
    const Row& first = rows[taken];
    if (runs_.empty() || runs_.back().time < first.time) runs_.push_back({first.time, 0, first.position});
    if (runs_.back().time != first.time) break;
    const std::span room = rows.subspan(taken, std::min(rows.size() - taken, block_rows - open_.size()));
    const std::span alike(room.begin(),
                          std::ranges::find_if(room, [&](const Row& row) { return row.time != first.time; }));
    add_to_run(alike);
    taken += alike.size();
    if (open_.size() == block_rows) close_block();
  }
  return taken;
}

void RowQueue::add_to_run(std::span<const Row> rows) {
  const Timestamp time = runs_.back().time;
  runs_.back().rows += rows.size();
  size_ += rows.size();
  open_.resize(open_.size() + rows.size());
  auto entry = open_.end() - std::ssize(rows);
  // Most gaps repeat the one before.
  Timestamp repeated = Timestamp::max();
  std::size_t repeats = 0;
  const auto count_repeats = [&] {
    if (repeats > 0 && repeated <= time) series_gaps_[time - repeated] += repeats;
  };
  for (const Row& row : rows) {
    *entry++ = {row.value, row.series, row.position};
    if (!row.is_measured()) continue;
    if (row.series >= last_times_.size()) last_times_.resize(row.series + 1, Timestamp::max());
    if (const Timestamp last = std::exchange(last_times_[row.series], time); last != repeated) {
      count_repeats();
      repeated = last;
      repeats = 0;
    }
    ++repeats;
  }
  count_repeats();
}

void RowQueue::close_block() {
  std::vector<Entry> block = std::exchange(open_, written_.valid() ? written_.get() : std::vector<Entry>());
  open_.clear();
  open_.reserve(block_rows);
  if (size_ <= memory_rows_) {
    held_.push_back(std::move(block));
    return;
  }
  if (!file_) file_.reset(open_temporary());
  ++filed_blocks_;
  written_ = std::async(std::launch::async, [file = file_.get(), rows = std::move(block)]() mutable {
    if (std::fwrite(rows.data(), sizeof(Entry), rows.size(), file) != rows.size() || std::fflush(file) != 0)
      fail_to_queue();
    return std::move(rows);
  });
}

void RowQueue::finish_writing() {
  if (written_.valid()) written_.get();
}

void RowQueue::Reader::load_block() {
  const std::size_t block = rows_read_ / block_rows;
  const std::size_t held = queue_->held_.size();
  const std::size_t count = std::min((block + 1) * block_rows, end_row_) - rows_read_;
  if (block >= held && block < held + queue_->filed_blocks_) {
    loaded_.resize(count);
    const auto bytes = static_cast<ssize_t>(count * sizeof(Entry));
    const auto place = static_cast<off_t>((rows_read_ - held * block_rows) * sizeof(Entry));
    if (pread(fileno(queue_->file_.get()), loaded_.data(), bytes, place) != bytes) fail_to_queue();
    next_ = loaded_.data();
  } else {
    next_ = (block < held ? queue_->held_[block] : queue_->open_).data() + rows_read_ % block_rows;
  }
  end_ = next_ + count;
}

}  // namespace lacuna::ingest
