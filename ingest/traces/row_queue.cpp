#include "ingest/traces/row_queue.hpp"

#include <fmt/core.h>
#include <unistd.h>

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

bool RowQueue::push(const Row& row) {
  if (runs_.empty() || runs_.back().time < row.time) runs_.push_back({row.time, 0, row.position});
  if (runs_.back().time != row.time) return false;
  ++runs_.back().rows;
  ++size_;
  open_.emplace_back(row.value, row.series, row.position);
  if (open_.size() == block_rows) close_block();
  if (!row.is_measured()) return true;
  if (row.series >= last_times_.size()) last_times_.resize(row.series + 1, Timestamp::max());
  const Timestamp last = std::exchange(last_times_[row.series], row.time);
  if (last > row.time) return true;
  if (last_gap_ == nullptr || last_gap_->first != row.time - last)
    last_gap_ = &*series_gaps_.try_emplace(row.time - last).first;
  ++last_gap_->second;
  return true;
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

RowQueue::Reader::Reader(RowQueue& queue) : queue_(&queue) {
  if (queue.written_.valid()) queue.written_.get();
}

void RowQueue::Reader::load_block() {
  const std::size_t block = rows_read_ / block_rows;
  const std::size_t held = queue_->held_.size();
  const std::vector<Entry>* rows = block < held ? &queue_->held_[block] : &queue_->open_;
  if (block >= held && block < held + queue_->filed_blocks_) {
    constexpr ssize_t block_bytes = block_rows * sizeof(Entry);
    loaded_.resize(block_rows);
    if (pread(fileno(queue_->file_.get()), loaded_.data(), block_bytes,
              static_cast<off_t>(block - held) * block_bytes) != block_bytes)
      fail_to_queue();
    rows = &loaded_;
  }
  next_ = rows->data();
  end_ = next_ + rows->size();
}

}  // namespace lacuna::ingest
