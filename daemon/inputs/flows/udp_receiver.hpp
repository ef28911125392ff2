// Takes datagrams off UDP sockets in batches. Each socket has a thread, and each exporter keeps to one
// socket.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "daemon/endpoint.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::daemon {

struct UdpOptions {
  std::vector<Endpoint> addresses;
  std::size_t sockets = 0;  // for each address; 0 for one to every two cores, and at most eight
  std::size_t buffer_bytes = std::size_t{32} << 20U;  // for each socket

  bool operator==(const UdpOptions&) const = default;
};

struct SocketHealth {
  Endpoint address;
  std::size_t number = 0;  // among those of its address
  std::size_t buffer_bytes = 0;
  std::uint64_t datagrams = 0;
  std::uint64_t drops = 0;  // by the kernel
};

class UdpReceiver {
 public:
  // Runs on the sockets' threads. `drops` is how many more the kernel has dropped; there may be no datagrams.
  using Handler = std::function<void(std::span<const wire::Datagram> datagrams, std::uint64_t drops)>;

  // Binds the sockets, or throws Error. What arrives waits in their buffers until start().
  UdpReceiver(const UdpOptions& options, Handler handler);
  ~UdpReceiver();

  void start();
  // Hands on what is still in the buffers, and ends the threads.
  void stop();

  // Safe on any thread.
  std::vector<SocketHealth> sockets() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::daemon
