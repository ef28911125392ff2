#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// An edge's closed bins on the disk, as messages. A bin stays for a while after the stream has taken it,
// since a broker acknowledges a message before it has synced it. What a member adds to `changes` is for the
// caller to commit. For one thread at a time.
class Spool {
 public:
  using Clock = std::chrono::steady_clock;

  // Goes on from what the store holds.
  Spool(pipeline::Store& store, std::size_t limit_bytes);

  // Takes a bin that is newer than all before it. Returns how many unpublished ones were dropped to make
  // room.
  std::size_t add(BinIndex bin, std::string message, pipeline::Changes& changes);

  void mark_published(BinIndex bin, Clock::time_point now, pipeline::Changes& changes);

  // Makes the published bins after this one wait again, and returns their number.
  std::size_t rewind_to(std::optional<BinIndex> last_in_stream);

  std::optional<BinIndex> last_bin() const { return last_bin_; }
  std::optional<BinIndex> oldest_waiting() const;
  std::size_t waiting_bins() const { return waiting_.size(); }
  std::size_t waiting_bytes() const { return waiting_bytes_; }
  bool has_published() const { return !published_.empty(); }

 private:
  struct Entry {
    std::size_t bytes = 0;
    Clock::time_point published;
  };
  using Entries = std::map<BinIndex, Entry>;

  void drop_oldest(Entries& entries, pipeline::Changes& changes);

  std::size_t limit_bytes_;
  Entries published_;
  Entries waiting_;  // all are newer than the published ones
  std::size_t bytes_ = 0;
  std::size_t waiting_bytes_ = 0;
  std::optional<BinIndex> last_bin_;
};

}  // namespace lacuna::daemon
