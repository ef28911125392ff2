// Puts fragmented IP datagrams back together, as the receiver's kernel would have.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "core/time.hpp"
#include "ingest/wire/frame.hpp"

namespace lacuna::recordings {

inline constexpr std::size_t most_unfinished_datagrams = 1024;
inline constexpr Duration most_fragment_wait = std::chrono::seconds(30);

class Reassembler {
 public:
  // The whole payload, if this fragment completes it. Good until the next call.
  std::optional<wire::Bytes> add(const wire::IpPacket& fragment, Timestamp arrival);

  // Fragments that are part of no whole datagram so far.
  std::uint64_t unused() const { return unused_; }

 private:
  using DatagramKey = std::tuple<wire::Address, wire::Address, std::uint32_t>;

  struct Unfinished {
    DatagramKey key;
    Timestamp begun;
    std::vector<std::uint8_t> bytes;
    std::vector<bool> present;  // for each block of eight bytes
    std::size_t present_blocks = 0;
    std::optional<std::size_t> length;
    std::uint64_t fragments = 0;
  };
  using Iterator = std::list<Unfinished>::iterator;

  Iterator find_or_begin(const DatagramKey& key, Timestamp arrival);
  void forget(Iterator datagram);

  std::list<Unfinished> unfinished_;  // oldest first
  std::map<DatagramKey, Iterator> positions_;
  std::vector<std::uint8_t> whole_;
  std::uint64_t unused_ = 0;
};

}  // namespace lacuna::recordings
