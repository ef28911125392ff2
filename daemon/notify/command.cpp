#include "daemon/notify/command.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>
#include <vector>

#include "core/error.hpp"
#include "pipeline/format/incident_json.hpp"

namespace lacuna::daemon {
namespace {

// Its standard input is a file in memory, so that a program that does not read it holds nothing up.
pid_t spawn(std::vector<std::string> words, const Notification& notification) {
  const int input = memfd_create("incident", MFD_CLOEXEC);
  const std::string& body = notification.body;
  int error = input < 0 || pwrite(input, body.data(), body.size(), 0) < 0 ? errno : 0;

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  std::string path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  std::string status = "LACUNA_STATUS=" + notification.status;
  const std::array<char*, 3> environment{path.data(), status.data()};
  pid_t child = 0;
  if (error == 0)
    error = posix_spawn(&child, arguments[0], &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(input);
  if (error != 0) throw Error("it cannot be started: " + std::generic_category().message(error));
  return child;
}

void await_success(pid_t child, Duration timeout, const std::stop_token& stop) {
  constexpr std::chrono::milliseconds look_interval(5);
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (stop.stop_requested() || std::chrono::steady_clock::now() >= deadline) {
      kill(-child, SIGKILL);
      waitpid(child, &status, 0);
      throw Error("it ran for longer than " + format_duration(timeout));
    }
    std::this_thread::sleep_for(look_interval);
  }
  if (WIFSIGNALED(status)) throw Error(fmt::format("it was ended by signal {}", WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) throw Error(fmt::format("it exited with status {}", WEXITSTATUS(status)));
}

}  // namespace

bool CommandChannel::tells(std::string_view status, const Incident& incident) const {
  return status == "firing" && std::ranges::includes(incident.labels, labels_);
}

std::string CommandChannel::body(std::string_view /*status*/, const Incident& incident) const {
  return pipeline::to_json(incident) + '\n';
}

PostResult CommandRunner::operator()(const Notification& notification, const std::stop_token& stop) {
  if (hook_.dry_run) {
    spdlog::info("dry run: would run {} with LACUNA_STATUS={} and {}", hook_.run.front(), notification.status,
                 std::string_view(notification.body).substr(0, notification.body.size() - 1));
    return {};
  }
  try {
    await_success(spawn(hook_.run, notification), hook_.timeout, stop);
    failures_ = 0;
    return {};
  } catch (const Error& error) {
    failures_ = stop.stop_requested() ? 1 : (failures_ + 1) % most_attempts;
    if (failures_ == 0)
      spdlog::error("{} has failed {} times, and is not run again for this: {}", hook_.run.front(),
                    most_attempts, error.what());
    return {failures_ == 0 ? PostResult::Kind::refused : PostResult::Kind::try_again, error.what()};
  }
}

}  // namespace lacuna::daemon
