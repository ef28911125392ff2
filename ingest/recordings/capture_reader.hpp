// The UDP datagrams in a pcap or pcapng file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "ingest/text/file.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::recordings {

// Consumes nothing. Ask before anything decodes the input as text.
bool is_capture(text::File& input);

struct CaptureCounts {
  std::uint64_t frames = 0;
  std::uint64_t not_udp = 0;
  std::uint64_t truncated = 0;          // datagrams cut short by the capture's snapshot length
  std::uint64_t fragments_dropped = 0;  // of datagrams that never came whole
  bool ends_early = false;              // in the middle of a frame, as when the capturing program is killed

  CaptureCounts& operator+=(const CaptureCounts& other) {
    frames += other.frames;
    not_udp += other.not_udp;
    truncated += other.truncated;
    fragments_dropped += other.fragments_dropped;
    ends_early |= other.ends_early;
    return *this;
  }
};

class CaptureReader {
 public:
  // Throws InputError, as does next().
  explicit CaptureReader(text::File& input);
  ~CaptureReader();

  // Empty at the end. The payload is good until the next call, and the arrival is the capture's timestamp.
  std::optional<wire::Datagram> next();

  CaptureCounts counts() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::recordings
