#include "tests/support/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <system_error>
#include <thread>

namespace lacuna::test {
namespace {

thread_local std::vector<const Peer*> live_peers;

}  // namespace

bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    for (const Peer* peer : live_peers) peer->throw_if_ended();
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

std::uint16_t free_port() {
  for (int attempt = 0; attempt < 100; ++attempt) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    const int tcp = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int udp = socket(AF_INET, SOCK_DGRAM, 0);
    const bool is_free = tcp >= 0 && udp >= 0 && bind(tcp, generic, length) == 0 &&
                         getsockname(tcp, generic, &length) == 0 && bind(udp, generic, length) == 0;
    close(udp);
    // While this socket stays bound, the kernel gives its port to nobody who does not ask for it by number.
    constexpr int on = 1;
    if (is_free && setsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0)
      return ntohs(address.sin_port);
    close(tcp);
  }
  throw std::system_error(errno, std::generic_category(), "no free port");
}

std::map<std::string, std::string> find_peers(const std::vector<std::string>& names) {
  const auto lack = [](const std::string& name) {
    ASSERT_FALSE(required("peers")) << name << " is missing";
    GTEST_SKIP() << name << " is missing; `scripts/setup peers` fetches it";
  };
  std::map<std::string, std::string> paths;
  for (const std::string& name : names) {
    const Outcome found = run({"sh", "-c", R"(PATH=$1/bin:$1/sbin:$PATH:/usr/sbin command -v "$0")", name,
                               source_file(".tools/peers/usr")});
    if (found.status != 0) {
      lack(name);
      return {};
    }
    paths[name] = found.output.substr(0, found.output.find('\n'));
  }
  return paths;
}

Process::Process(const std::vector<std::string>& command, std::string_view input,
                 const std::vector<std::string>& environment) {
  // setpriv has the kernel end the child with us, so that a test that crashes leaves no server behind.
  std::vector<std::string> words{"setpriv", "--pdeathsig", "KILL", "env"};
  words.insert(words.end(), environment.begin(), environment.end());
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t at = 0; at < words.size(); ++at) arguments[at] = words[at].data();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, folder_.write("input", input).c_str(), O_RDONLY,
                                   0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, folder_.write("output", "").c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, folder_.write("errors", "").c_str(), O_WRONLY, 0);
  const int error = posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), command.front());
}

Process::~Process() {
  signal(SIGKILL);
  reap(0);
}

void Process::signal(int number) const {
  if (!status_) kill(id_, number);
}

bool Process::running() const {
  reap(WNOHANG);
  return !status_;
}

int Process::wait() const {
  reap(0);
  return status_.value();
}

bool Process::says(std::string_view text) const {
  const auto said = [&] { return errors().find(text) != std::string::npos; };
  return eventually([&] { return !running() || said(); }) && said();
}

void Process::reap(int flags) const {
  int status = 0;
  if (status_ || waitpid(id_, &status, flags) != id_) return;
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Peer::Peer(const std::vector<std::string>& command) : Process(command), program_(command.front()) {
  live_peers.push_back(this);
}

Peer::~Peer() {
  std::erase(live_peers, this);
}

void Peer::throw_if_ended() const {
  if (running()) return;
  throw std::runtime_error(
      fmt::format("{} ended with status {}, and said:\n{}{}", program_, wait(), output(), errors()));
}

Outcome run(const std::vector<std::string>& command, std::string_view input) {
  Process process(command, input);
  const int status = process.wait();
  return {status, process.output(), process.errors()};
}

}  // namespace lacuna::test
