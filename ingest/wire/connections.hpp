// Remembers what has been counted of each connection, for exporters that report the same traffic again: as
// running totals, or in a firewall's teardown event.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/time.hpp"

namespace lacuna::wire {

struct Counts {
  std::uint64_t bytes = 0;
  std::uint64_t packets = 0;
  std::uint64_t reverse_bytes = 0;
  std::uint64_t reverse_packets = 0;

  bool empty() const { return (bytes | packets | reverse_bytes | reverse_packets) == 0; }
};

class Connections {
 public:
  enum class Report : std::uint8_t { increment, total, final_total };

  struct Increase {
    Counts counts;
    Timestamp since;  // the connection's previous report, or the epoch
  };

  void set_limit(std::size_t connections) { most_ = connections; }

  // What a report adds to the earlier ones. `key` is a hash of the feed and the connection.
  Increase report(std::uint64_t key, Report kind, const Counts& counts, Timestamp time);

  std::uint64_t forgotten() const { return forgotten_; }

 private:
  struct Connection {
    std::uint64_t key = 0;  // 0 when free
    Counts counted;
    std::uint64_t last_increment_bytes = 0;
    Timestamp reported;
  };
  using Bucket = std::array<Connection, 8>;

  // A key goes to the emptier of two buckets, so that none overflows until the table is well over half full.
  std::array<Bucket*, 2> buckets_of(std::uint64_t key);
  Connection* find(std::uint64_t key);
  Connection& make_room(std::uint64_t key, Timestamp now);
  void grow();

  std::vector<Bucket> buckets_;  // a power of two
  std::size_t most_ = 0;
  std::uint64_t forgotten_ = 0;
};

}  // namespace lacuna::wire
