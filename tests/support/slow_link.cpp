#include "tests/support/slow_link.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <list>
#include <string>
#include <system_error>
#include <utility>

#include "tests/support/process.hpp"

namespace lacuna::test {
namespace {

constexpr std::chrono::milliseconds link_tick(10);

// One direction of a connection, which owns the socket that it reads.
class Direction {
 public:
  Direction(int from, int to, std::size_t delay_ticks) : from_(from), to_(to), on_the_way_(delay_ticks) {}
  ~Direction() { close(from_); }
  Direction(const Direction&) = delete;
  Direction& operator=(const Direction&) = delete;

  void tick(std::size_t most_bytes) {
    std::string& taken = on_the_way_.emplace_back(most_bytes, '\0');
    const ssize_t count = recv(from_, taken.data(), taken.size(), MSG_DONTWAIT);
    const bool has_ended = count == 0 || (count < 0 && errno != EAGAIN);
    taken.resize(std::max<ssize_t>(count, 0));
    send(to_, on_the_way_.front().data(), on_the_way_.front().size(), MSG_NOSIGNAL);
    on_the_way_.pop_front();
    if (has_ended && std::ranges::all_of(on_the_way_, &std::string::empty)) shutdown(to_, SHUT_WR);
  }

 private:
  int from_;
  int to_;
  std::deque<std::string> on_the_way_;  // one for each tick
};

// Makes a socket, and binds or connects it to this port.
int attached_socket(decltype(&connect) attach, std::uint16_t port, int flags = 0) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const int own = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
  constexpr int on = 1;
  if (own < 0 || setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      attach(own, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    throw std::system_error(errno, std::generic_category(), "the slow link cannot use its port");
  return own;
}

}  // namespace

SlowLink::SlowLink(std::uint16_t target_port, std::size_t bytes_per_second, std::chrono::milliseconds delay)
    : port_(free_port()) {
  const int listener = attached_socket(bind, port_, SOCK_NONBLOCK);
  listen(listener, SOMAXCONN);
  thread_ = std::jthread([=](const std::stop_token& stop) {
    std::list<Direction> directions;
    for (auto next = std::chrono::steady_clock::now(); !stop.stop_requested(); next += link_tick) {
      std::this_thread::sleep_until(next);
      if (const int client = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC); client >= 0) {
        const int server = attached_socket(connect, target_port);
        directions.emplace_back(client, server, delay / link_tick);
        directions.emplace_back(server, client, delay / link_tick);
      }
      for (Direction& direction : directions)
        direction.tick(bytes_per_second * link_tick / std::chrono::seconds(1));
    }
    close(listener);
  });
}

}  // namespace lacuna::test
