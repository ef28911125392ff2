// Tells loss from reordering and from restarts, by a feed's sequence numbers and uptimes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/time.hpp"
#include "ingest/wire/clock.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::wire {

// What a datagram held.
struct Contents {
  std::uint32_t flow_records = 0;
  std::uint32_t options_records = 0;
  bool complete = true;  // false if a template was missing, so that there were more
};

class SequenceTracker {
 public:
  explicit SequenceTracker(Protocol protocol);

  // Asked before the datagram is read, since a restart changes how it is read.
  bool shows_restart(std::uint32_t number, const ExportTime& time) const;
  // Returns the records newly lost, or less than zero for those that turned out not to be.
  std::int64_t advance(std::uint32_t number, const ExportTime& time, Contents contents, bool restarted);
  // Stops waiting for what has been missing too long to be merely out of order.
  void settle(Timestamp now);

  std::uint64_t lost_records() const { return lost_records_; }
  std::uint64_t duplicates() const { return duplicates_; }
  bool erratic() const { return erratic_; }
  // Whether the numbers have been seen to advance as they should, and the last datagram moved them on.
  bool is_orderly() const;

 private:
  // What the numbers count. Each protocol prescribes one, and exporters are found with all of them.
  enum SequenceNumbering : std::uint8_t {
    datagrams,
    records_before,
    flows_before,
    flows_so_far,
    numbering_count
  };

  struct NumberedDatagram {
    std::uint32_t number = 0;
    Contents contents;
    ExportTime time;
  };
  struct NumberRange {
    std::uint32_t begin = 0;
    std::uint32_t size = 0;

    std::uint32_t end() const { return begin + size; }
  };
  struct Gap {
    NumberRange range;
    std::int64_t records = 0;
    Timestamp opened;
  };

  static NumberRange range_of(const NumberedDatagram& seen, SequenceNumbering numbering);
  bool in_gap(std::uint32_t number) const;
  bool could_be_lost(std::int32_t count, Duration elapsed) const;
  std::int64_t learn_numbering(const NumberedDatagram& newest, const NumberedDatagram& seen);
  std::int64_t follow(NumberedDatagram& newest, const NumberedDatagram& seen);
  std::int64_t open_gap(NumberRange range, Timestamp now);
  std::optional<std::int64_t> fill_gap(NumberRange range);
  std::int64_t cancel_gaps();
  std::int64_t note_disorder();

  SequenceNumbering numbering_;
  std::array<int, numbering_count> evidence_{};  // for each numbering, against the one in force
  std::optional<NumberedDatagram> newest_;
  std::optional<std::uint32_t> after_stray_;  // where numbers go on if the last stray began a new run
  std::vector<Gap> gaps_;                     // oldest first
  double records_per_datagram_ = 0;
  std::uint32_t averaged_datagrams_ = 0;
  int orderly_steps_ = 0;
  int disorder_ = 0;
  bool erratic_ = false;
  std::uint64_t lost_records_ = 0;
  std::uint64_t duplicates_ = 0;
};

}  // namespace lacuna::wire
