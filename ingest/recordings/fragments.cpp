#include "ingest/recordings/fragments.hpp"

#include <algorithm>
#include <utility>

namespace lacuna::recordings {
namespace {

constexpr std::size_t block_bytes = 8;
constexpr std::size_t most_datagram_bytes = 65'535;

constexpr std::size_t blocks_in(std::size_t bytes) {
  return (bytes + block_bytes - 1) / block_bytes;
}

}  // namespace

std::optional<wire::Bytes> Reassembler::add(const wire::IpPacket& fragment, Timestamp arrival) {
  ++unused_;
  const std::size_t end = fragment.fragment_offset + fragment.payload.size();
  if (end > most_datagram_bytes || (fragment.more_fragments && end % block_bytes != 0)) return std::nullopt;

  const auto datagram = find_or_begin({fragment.source, fragment.destination, fragment.fragment_id}, arrival);
  ++datagram->fragments;
  if (!fragment.more_fragments) datagram->length = end;
  if (end > datagram->bytes.size()) {
    datagram->bytes.resize(end);
    datagram->present.resize(blocks_in(end));
  }
  std::ranges::copy(fragment.payload, datagram->bytes.begin() + fragment.fragment_offset);
  for (std::size_t block = fragment.fragment_offset / block_bytes; block < blocks_in(end); ++block) {
    if (!datagram->present[block]) ++datagram->present_blocks;
    datagram->present[block] = true;
  }
  if (datagram->length != datagram->bytes.size() || datagram->present_blocks != datagram->present.size()) {
    return std::nullopt;
  }
  unused_ -= datagram->fragments;
  whole_ = std::move(datagram->bytes);
  forget(datagram);
  return whole_;
}

Reassembler::Iterator Reassembler::find_or_begin(const DatagramKey& key, Timestamp arrival) {
  // IPv4 soon uses an ID again, so what is left of a lost datagram must not linger.
  while (!unfinished_.empty() && std::chrono::abs(arrival - unfinished_.front().begun) > most_fragment_wait) {
    forget(unfinished_.begin());
  }
  if (const auto found = positions_.find(key); found != positions_.end()) return found->second;
  if (unfinished_.size() == most_unfinished_datagrams) forget(unfinished_.begin());
  return positions_[key] = unfinished_.insert(unfinished_.end(), {key, arrival});
}

void Reassembler::forget(Iterator datagram) {
  positions_.erase(datagram->key);
  unfinished_.erase(datagram);
}

}  // namespace lacuna::recordings
