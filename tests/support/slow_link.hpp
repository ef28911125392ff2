#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>

namespace lacuna::test {

// A TCP proxy on 127.0.0.1 that carries each direction of each connection at a given rate, and with a delay.
class SlowLink {
 public:
  SlowLink(std::uint16_t target_port, std::size_t bytes_per_second, std::chrono::milliseconds delay);

  std::uint16_t port() const { return port_; }

 private:
  std::uint16_t port_;
  std::jthread thread_;
};

}  // namespace lacuna::test
