// The commands that an analyser has been given, until the stream has them for the other analysers.
#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// Commands are published as if by an edge of this name, which no edge can have.
inline constexpr const char* command_subject = "~commands";

// It outlasts a restart. Any thread may call it.
class CommandOutbox {
 public:
  // Past this, the oldest are given up.
  static constexpr std::size_t most_commands = 10'000;

  explicit CommandOutbox(pipeline::Store& store);

  void add(std::string_view command);

  // As a message.
  std::optional<std::string> oldest() const;
  void remove_oldest();
  std::size_t size() const;

  static bool is_command(std::string_view message);
  // The command in such a message, unless this analyser sent it.
  std::optional<std::string_view> of_another(std::string_view message) const;

 private:
  void save();

  pipeline::Store& store_;
  std::string sender_;
  mutable std::mutex mutex_;
  std::deque<std::string> messages_;
};

}  // namespace lacuna::daemon
