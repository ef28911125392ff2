// Runs programs as a user would.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/support.hpp"

namespace lacuna::test {

// Polls until the condition holds. The limit only keeps a failing test from hanging. Throws, with the peer's
// log, as soon as a Peer that this thread started has ended.
bool eventually(const std::function<bool()>& condition,
                std::chrono::seconds limit = std::chrono::seconds(60));

// A port on 127.0.0.1 that was free for UDP a moment ago, and is kept for a TCP server with SO_REUSEADDR.
std::uint16_t free_port();

// The full paths, by name, of real programs that are installed or that `scripts/setup peers` unpacked. If one
// is absent the result is empty, and the test is marked as skipped or, where peers are required, as failed.
std::map<std::string, std::string> find_peers(const std::vector<std::string>& names);

// A child process, killed on destruction if it still runs.
class Process {
 public:
  // `environment` holds NAME=VALUE pairs to add.
  explicit Process(const std::vector<std::string>& command, std::string_view input = "",
                   const std::vector<std::string>& environment = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t id() const { return id_; }
  void signal(int number) const;
  bool running() const;

  // The exit status, or 128 plus the signal that ended it.
  int wait() const;

  std::string output() const { return read_file(folder_ / "output"); }
  std::string errors() const { return read_file(folder_ / "errors"); }

  // Waits for this text on standard error. False if the process ends without it.
  bool says(std::string_view text) const;

 private:
  void reap(int flags) const;

  ScratchFolder folder_;
  pid_t id_ = -1;
  mutable std::optional<int> status_;  // the system tells it only once
};

// Another project's server, which must keep running for as long as this object lives.
class Peer : public Process {
 public:
  explicit Peer(const std::vector<std::string>& command);
  ~Peer();

  void throw_if_ended() const;

 private:
  std::string program_;
};

struct Outcome {
  int status = 0;
  std::string output;
  std::string errors;
};

Outcome run(const std::vector<std::string>& command, std::string_view input = "");

}  // namespace lacuna::test
