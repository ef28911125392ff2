#include "ingest/recordings/capture_reader.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <pcap/pcap.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <new>

#include "core/error.hpp"
#include "ingest/recordings/fragments.hpp"
#include "ingest/wire/frame.hpp"

namespace lacuna::recordings {
namespace {

using wire::ByteCursor;
using wire::Bytes;

constexpr std::size_t udp_header_bytes = 8;

// Linux's two "cooked" headers differ in length, and in where they have the type.
template <std::size_t TypeOffset, std::size_t HeaderBytes>
Bytes ip_in_cooked(Bytes frame) {
  if (frame.size() < HeaderBytes) return {};
  return wire::ip_after_ether_type(wire::load16(frame.data() + TypeOffset), frame.subspan(HeaderBytes));
}

using FindIp = Bytes (*)(Bytes frame);

FindIp finder_for(int link_type) {
  switch (link_type) {
    case DLT_EN10MB:
      return wire::ip_in_ethernet;
    case DLT_LINUX_SLL:
      return ip_in_cooked<14, 16>;
    case DLT_LINUX_SLL2:
      return ip_in_cooked<0, 20>;
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6:
      return [](Bytes frame) { return frame; };
    case DLT_NULL:
    case DLT_LOOP:
      return [](Bytes frame) { return frame.subspan(std::min<std::size_t>(4, frame.size())); };
    default:
      return nullptr;
  }
}

Timestamp to_timestamp(const timeval& time) {
  constexpr std::int64_t last_second = end_of_time.time_since_epoch() / std::chrono::seconds(1) - 1;
  // pcap's seconds are unsigned, but libpcap widens them with a sign.
  const std::int64_t seconds = time.tv_sec < 0 ? static_cast<std::uint32_t>(time.tv_sec) : time.tv_sec;
  return Timestamp(std::chrono::seconds(std::min(seconds, last_second)) +
                   Duration(std::clamp<std::int64_t>(time.tv_usec / 1000, 0, 999)));
}

}  // namespace

bool is_capture(text::File& input) {
  // These begin pcap in microseconds, pcap in nanoseconds, an old Linux variant of pcap, and pcapng.
  constexpr std::array<std::uint32_t, 4> magic_numbers{0xa1b2c3d4, 0xa1b23c4d, 0xa1b2cd34, 0x0a0d0d0a};
  const std::string_view head = input.peek(4);
  const std::uint32_t word =
      ByteCursor({reinterpret_cast<const std::uint8_t*>(head.data()), head.size()}).u32();
  return std::ranges::any_of(
      magic_numbers, [&](std::uint32_t magic) { return word == magic || word == __builtin_bswap32(magic); });
}

struct CaptureReader::State {
  // libpcap reads through this, and so gets standard input and compressed files too.
  static ssize_t read(void* cookie, char* into, std::size_t size) noexcept {
    State& state = *static_cast<State*>(cookie);
    try {
      return static_cast<ssize_t>(state.input.read({into, size}));
    } catch (...) {
      state.failure = std::current_exception();
      return -1;
    }
  }

  [[noreturn]] void fail(std::string_view cause) const {
    if (failure) std::rethrow_exception(failure);
    throw InputError(input.name(), cause);
  }

  std::optional<wire::Datagram> datagram_in(Bytes frame, Timestamp arrival) {
    const auto packet = wire::read_ip(find_ip(frame));
    if (!packet || packet->protocol != IPPROTO_UDP) {
      ++counts.not_udp;
      return std::nullopt;
    }
    std::optional<Bytes> payload = packet->payload;
    if (!packet->cut_short && (packet->more_fragments || packet->fragment_offset != 0)) {
      payload = reassembler.add(*packet, arrival);
      if (!payload) return std::nullopt;
    }
    ByteCursor cursor(*payload);
    const std::uint16_t source_port = cursor.u16();
    cursor.skip(2);
    const std::size_t length = cursor.u16();
    cursor.skip(2);
    const Bytes data = cursor.take(length < udp_header_bytes ? cursor.left() : length - udp_header_bytes);
    if (!packet->cut_short && !cursor.failed())
      return wire::Datagram{data, packet->source, source_port, arrival};
    ++counts.truncated;
    return std::nullopt;
  }

  text::File& input;
  std::exception_ptr failure;
  std::unique_ptr<pcap_t, decltype(&pcap_close)> capture{nullptr, pcap_close};
  FindIp find_ip = nullptr;
  Reassembler reassembler;
  CaptureCounts counts;
};

CaptureReader::CaptureReader(text::File& input) : state_(new State{input}) {
  std::FILE* const file = fopencookie(state_.get(), "r", {.read = State::read});
  if (file == nullptr) throw std::bad_alloc();
  std::array<char, PCAP_ERRBUF_SIZE> message{};
  state_->capture.reset(pcap_fopen_offline(file, message.data()));
  if (!state_->capture) {
    std::fclose(file);
    state_->fail(fmt::format("cannot be read as a capture: {}", message.data()));
  }
  const int link_type = pcap_datalink(state_->capture.get());
  state_->find_ip = finder_for(link_type);
  if (state_->find_ip == nullptr) {
    state_->fail(fmt::format("its frames are {}; capture Ethernet, Linux cooked, loopback or raw IP frames",
                             pcap_datalink_val_to_description_or_dlt(link_type)));
  }
}

CaptureReader::~CaptureReader() = default;

std::optional<wire::Datagram> CaptureReader::next() {
  State& state = *state_;
  pcap_t* const capture = state.capture.get();
  pcap_pkthdr* header = nullptr;
  const std::uint8_t* frame = nullptr;
  int status = 0;
  while ((status = pcap_next_ex(capture, &header, &frame)) == 1) {
    ++state.counts.frames;
    if (auto datagram = state.datagram_in({frame, header->caplen}, to_timestamp(header->ts))) return datagram;
  }
  if (status == PCAP_ERROR_BREAK) return std::nullopt;
  if (std::feof(pcap_file(capture)) == 0) {
    state.fail(fmt::format("after frame {}: {}", state.counts.frames, pcap_geterr(capture)));
  }
  state.counts.ends_early = true;
  return std::nullopt;
}

CaptureCounts CaptureReader::counts() const {
  CaptureCounts counts = state_->counts;
  counts.fragments_dropped = state_->reassembler.unused();
  return counts;
}

}  // namespace lacuna::recordings
