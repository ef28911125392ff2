#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "ingest/bin_clock.hpp"
#include "ingest/source.hpp"

namespace lacuna::ingest {

// An input that is read from files. Its bins close by the bin clock, which follows the recording's own time.
class Recording : public BinSource, protected Input {
 public:
  std::optional<ClosedBin> next() final {
    read_until_a_bin_closes();
    if (closed_.empty()) return std::nullopt;
    ClosedBin bin = std::move(closed_.front());
    closed_.pop_front();
    return bin;
  }

 protected:
  explicit Recording(Duration lateness) : lateness_(lateness) {}

  // Reads some more, and returns the time that it has reached. Empty once every bin has been handed over.
  virtual std::optional<Timestamp> read_on() = 0;

  void read_until_a_bin_closes() {
    const BinClock clock({grid(), lateness_}, {this});
    while (closed_.empty()) {
      const auto time = read_on();
      if (!time) return;
      for (ClosedBin& bin : clock.advance(*time)) closed_.push_back(std::move(bin));
    }
  }

 private:
  Duration lateness_;
  std::deque<ClosedBin> closed_;
};

}  // namespace lacuna::ingest
