// What the open bins hold, on the disk, so that a restart takes them up where they were.
//
// An entry is a part in the store, under the newest bin that it bears on, and goes when that bin closes. Its
// name is the journal's prefix, a rising number, a space and its kind. Its content is one zstd frame:
//
//   trace MEASURE   a posted trace, with the stored form of the measure for rows that name none
//   flows           a posted flow log
//   counted         a packed bin with all the flows that had been counted at a clean stop, posted ones too
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// What a member adds to `changes` is for the caller to commit. For one thread at a time.
class Journal {
 public:
  explicit Journal(pipeline::Store& store);

  bool is_full() const;

  // The bodies come compressed, so that it can be done without holding anyone up.
  void add_trace(BinIndex last, Measure measure, std::string compressed, pipeline::Changes& changes);
  void add_flow_log(BinIndex last, std::string compressed, pipeline::Changes& changes);
  void add_counted(const ClosedBin& bin, pipeline::Changes& changes);

  void close_through(BinIndex last, pipeline::Changes& changes);

  struct Readers {
    std::function<void(std::string_view body, Measure measure)> trace;
    std::function<void(std::string_view body)> flow_log;
    std::function<void(ClosedBin bin)> counted;
  };
  // In the order in which they were added. An entry that is damaged, or whose reader throws Error, is logged.
  void replay(const Readers& readers) const;

 private:
  void add(BinIndex last, std::string_view kind, std::string frame, pipeline::Changes& changes);

  pipeline::Store& store_;
  std::map<pipeline::PartKey, std::size_t> sizes_;
  std::size_t bytes_ = 0;
  std::uint64_t next_number_ = 0;
};

}  // namespace lacuna::daemon
