#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string_view>
#include <system_error>

namespace lacuna::test {

// Sends to this port of 127.0.0.1, from the address that lies `sender` above it.
inline void send_datagram(std::uint16_t port, std::string_view bytes, std::uint32_t sender = 0) {
  const sockaddr_in from{AF_INET, 0, {htonl(INADDR_LOOPBACK + sender)}};
  const sockaddr_in to{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const int own = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool sent =
      own >= 0 && bind(own, reinterpret_cast<const sockaddr*>(&from), sizeof from) == 0 &&
      sendto(own, bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr*>(&to), sizeof to) >= 0;
  const int error = errno;
  close(own);
  if (!sent) throw std::system_error(error, std::generic_category(), "cannot send over loopback");
}

}  // namespace lacuna::test
