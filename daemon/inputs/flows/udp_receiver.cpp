#include "daemon/inputs/flows/udp_receiver.hpp"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

#include "core/error.hpp"
#include "daemon/wall_clock.hpp"

namespace lacuna::daemon {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t batch_size = 64;
// Room for the largest datagram, and off a power of two so that a batch spreads over the cache.
constexpr std::size_t slot_bytes = 65'536 + 2048;
constexpr auto idle_timeout = 50ms;
// Waking for each datagram costs more than decoding it, so a busy socket is left to fill: for no longer than
// a 10 Gbit/s link would take to fill its buffer.
constexpr std::size_t buffer_bytes_a_millisecond = std::size_t{2} << 20U;
constexpr Duration longest_fill_time = 16ms;
// A sender that never pauses must not keep the daemon from stopping.
constexpr auto longest_drain = 500ms;

// The error of the last system call.
[[noreturn]] void fail(const Endpoint& address) {
  throw Error(
      fmt::format("cannot receive flows on {}: {}", address.text(), std::system_category().message(errno)));
}

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

class Descriptor {
 public:
  explicit Descriptor(const Endpoint& address)
      : number_(socket(address.host.find(':') == std::string::npos ? AF_INET : AF_INET6,
                       SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
    if (number_ < 0) fail(address);
  }
  ~Descriptor() { close(number_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

  template <class Value>
  bool set(int option, const Value& value, int level = SOL_SOCKET) const {
    return setsockopt(number_, level, option, &value, sizeof value) == 0;
  }

  template <class Value>
  Value get(int option) const {
    Value value{};
    socklen_t size = sizeof value;
    getsockopt(number_, SOL_SOCKET, option, &value, &size);
    return value;
  }

  // Returns the port, which the system chooses if it is 0.
  std::uint16_t bind_to(const Endpoint& address, bool v6_only) const {
    SocketAddress local{.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(address.port)}};
    if (inet_pton(AF_INET6, address.host.c_str(), &local.v6.sin6_addr) == 1) {
      set(IPV6_V6ONLY, v6_only ? 1 : 0, IPPROTO_IPV6);
    } else {
      local.v4 = {.sin_family = AF_INET, .sin_port = htons(address.port)};
      inet_pton(AF_INET, address.host.c_str(), &local.v4.sin_addr);
    }
    socklen_t size = sizeof local;
    if (bind(number_, &local.any, size) != 0 || getsockname(number_, &local.any, &size) != 0) fail(address);
    return ntohs(local.any.sa_family == AF_INET ? local.v4.sin_port : local.v6.sin6_port);
  }

 private:
  int number_;
};

// Picks the socket by the last word of the source address. The kernel's own choice takes in the port too, and
// would reorder the datagrams of an exporter that changes ports. If this fails, that is all that is lost.
void steer_by_source(const Descriptor& descriptor, std::uint32_t sockets) {
  constexpr auto header = static_cast<std::uint32_t>(SKF_NET_OFF);
  std::array<sock_filter, 8> code{
      {{BPF_LD | BPF_B | BPF_ABS, 0, 0, header},
       {BPF_JMP | BPF_JGE | BPF_K, 2, 0, 0x60},  // IPv6
       {BPF_LD | BPF_W | BPF_ABS, 0, 0, header + 12},
       {BPF_JMP | BPF_JA, 0, 0, 1},
       {BPF_LD | BPF_W | BPF_ABS, 0, 0, header + 20},
       {BPF_ALU | BPF_MOD | BPF_K, 0, 0, 251},  // routers often share their last byte
       {BPF_ALU | BPF_MOD | BPF_K, 0, 0, sockets},
       {BPF_RET | BPF_A, 0, 0, 0}}};
  descriptor.set(SO_ATTACH_REUSEPORT_CBPF, sock_fprog{code.size(), code.data()});
}

class DatagramBuffers {
 public:
  // Does not wait.
  std::span<const wire::Datagram> receive(int socket) {
    for (std::size_t slot = 0; slot < used_; ++slot) {
      vectors_[slot] = {&bytes_[slot * slot_bytes], slot_bytes};
      messages_[slot].msg_hdr = {.msg_name = &sources_[slot],
                                 .msg_namelen = sizeof(SocketAddress),
                                 .msg_iov = &vectors_[slot],
                                 .msg_iovlen = 1};
    }
    used_ = std::max(recvmmsg(socket, messages_.data(), batch_size, MSG_DONTWAIT, nullptr), 0);
    const Timestamp now = wall_clock();
    for (std::size_t slot = 0; slot < used_; ++slot) {
      const SocketAddress& source = sources_[slot];
      const bool is_v4 = source.any.sa_family == AF_INET;
      datagrams_[slot] = {{&bytes_[slot * slot_bytes], messages_[slot].msg_len},
                          is_v4 ? wire::Address::from_v4(ntohl(source.v4.sin_addr.s_addr))
                                : wire::Address::from_bytes(source.v6.sin6_addr.s6_addr),
                          ntohs(is_v4 ? source.v4.sin_port : source.v6.sin6_port),
                          now};
    }
    return std::span(datagrams_).first(used_);
  }

 private:
  std::vector<std::uint8_t> bytes_ = std::vector<std::uint8_t>(batch_size * slot_bytes);
  std::array<mmsghdr, batch_size> messages_{};
  std::array<iovec, batch_size> vectors_{};
  std::array<SocketAddress, batch_size> sources_{};
  std::array<wire::Datagram, batch_size> datagrams_;
  std::size_t used_ = batch_size;
};

class Socket {
 public:
  Socket(const Endpoint& address, bool v6_only, std::size_t number, std::size_t group_size,
         std::size_t buffer_bytes)
      : descriptor_(address), fixed_{address, number} {
    // The first needs CAP_NET_ADMIN; the second is capped by net.core.rmem_max.
    const auto wanted = static_cast<int>(buffer_bytes);
    if (!descriptor_.set(SO_RCVBUFFORCE, wanted)) descriptor_.set(SO_RCVBUF, wanted);
    fixed_.buffer_bytes = descriptor_.get<int>(SO_RCVBUF) / 2;  // the kernel doubles it, for its own overhead
    if (group_size > 1) descriptor_.set(SO_REUSEPORT, 1);
    fixed_.address.port = descriptor_.bind_to(address, v6_only);
    if (group_size > 1 && number == 0) steer_by_source(descriptor_, group_size);
  }

  SocketHealth health() const {
    return {fixed_.address, fixed_.number, fixed_.buffer_bytes, datagrams_.load(), drops_.load()};
  }

  void serve(const std::stop_token& stop, const UdpReceiver::Handler& handler) {
    DatagramBuffers batch;
    const auto fill_time =
        std::min(Duration(fixed_.buffer_bytes / buffer_bytes_a_millisecond), longest_fill_time);
    while (!stop.stop_requested()) {
      // After a timeout there may be drops to report.
      pollfd watched{descriptor_.number(), POLLIN};
      poll(&watched, 1, static_cast<int>(idle_timeout.count()));
      while (pass_on(batch, handler) && !stop.stop_requested()) {
      }
      std::this_thread::sleep_for(fill_time);
    }
    const auto deadline = std::chrono::steady_clock::now() + longest_drain;
    while (pass_on(batch, handler) && std::chrono::steady_clock::now() < deadline) {
    }
  }

 private:
  // Hands on one batch. Returns whether there may be more.
  bool pass_on(DatagramBuffers& batch, const UdpReceiver::Handler& handler) {
    const std::span<const wire::Datagram> datagrams = batch.receive(descriptor_.number());
    // SO_RXQ_OVFL would tell of drops only with the next datagram, which may be long in coming.
    const auto counted =
        descriptor_.get<std::array<std::uint32_t, SK_MEMINFO_VARS>>(SO_MEMINFO)[SK_MEMINFO_DROPS];
    const std::uint32_t drops = counted - static_cast<std::uint32_t>(drops_.load());
    if (!datagrams.empty() || drops > 0) handler(datagrams, drops);
    datagrams_ += datagrams.size();
    drops_ += drops;
    return datagrams.size() == batch_size;
  }

  Descriptor descriptor_;
  SocketHealth fixed_;
  std::atomic<std::uint64_t> datagrams_ = 0;
  std::atomic<std::uint64_t> drops_ = 0;
};

}  // namespace

struct UdpReceiver::State {
  Handler handler;
  std::vector<std::unique_ptr<Socket>> sockets;
  std::vector<std::jthread> threads;  // one for each socket
};

UdpReceiver::UdpReceiver(const UdpOptions& options, Handler handler) : state_(std::make_unique<State>()) {
  state_->handler = std::move(handler);
  auto& sockets = state_->sockets;
  const std::size_t count = options.sockets > 0
                                ? options.sockets
                                : std::clamp<std::size_t>(std::thread::hardware_concurrency() / 2, 1, 8);
  for (Endpoint address : options.addresses) {
    // [::] takes IPv4 too, unless that is listed by itself.
    const bool v6_only = std::ranges::any_of(options.addresses, [&](const Endpoint& other) {
      return other.port == address.port && other.host.find(':') == std::string::npos;
    });
    // Sockets that share a port would share it with another daemon just as readily, so see first that it is
    // free.
    if (count > 1) address.port = Descriptor(address).bind_to(address, v6_only);
    for (std::size_t number = 0; number < count; ++number) {
      sockets.push_back(std::make_unique<Socket>(address, v6_only, number, count, options.buffer_bytes));
    }
  }
  if (sockets.empty() || sockets.front()->health().buffer_bytes >= options.buffer_bytes) return;
  spdlog::warn(
      "the system caps receive buffers at {} bytes, so bursts of flows may be dropped; raise the cap with "
      "`sysctl -w net.core.rmem_max={}`",
      sockets.front()->health().buffer_bytes, options.buffer_bytes);
}

UdpReceiver::~UdpReceiver() {
  stop();
}

void UdpReceiver::start() {
  State& state = *state_;
  for (const auto& socket : state.sockets) {
    state.threads.emplace_back([&](const std::stop_token& stop) { socket->serve(stop, state.handler); });
    pthread_setname_np(state.threads.back().native_handle(), "lacuna-receive");
  }
}

void UdpReceiver::stop() {
  for (std::jthread& thread : state_->threads) thread.request_stop();
  state_->threads.clear();
}

std::vector<SocketHealth> UdpReceiver::sockets() const {
  std::vector<SocketHealth> all;
  all.reserve(state_->sockets.size());
  for (const auto& socket : state_->sockets) all.push_back(socket->health());
  return all;
}

}  // namespace lacuna::daemon
