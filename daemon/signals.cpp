#include "daemon/signals.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace lacuna::daemon {
namespace {

constexpr std::array caught{SIGHUP, SIGINT, SIGTERM};

// A handler can reach only globals, and can safely do little but write to a pipe.
std::atomic<int> write_end = -1;

void pass_on(int signal) {
  const int interrupted_errno = errno;
  [[maybe_unused]] const auto written = write(write_end, &signal, sizeof signal);
  errno = interrupted_errno;
}

}  // namespace

Signals::Signals() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    throw std::system_error(errno, std::system_category(), "cannot make a pipe for signals");
  }
  read_end_ = ends[0];
  write_end = ends[1];
  for (const int signal : caught) std::signal(signal, pass_on);
}

Signals::~Signals() {
  for (const int signal : caught) std::signal(signal, SIG_DFL);
  close(write_end.exchange(-1));
  close(read_end_);
}

std::optional<int> Signals::await(Duration timeout) const {
  pollfd watched{read_end_, POLLIN};
  poll(&watched, 1, static_cast<int>(timeout.count()));
  int signal = 0;
  return read(read_end_, &signal, sizeof signal) > 0 ? std::optional(signal) : std::nullopt;
}

}  // namespace lacuna::daemon
