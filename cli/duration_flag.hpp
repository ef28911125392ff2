#pragma once

#include <CLI/CLI.hpp>

#include <string>

#include "core/time.hpp"

namespace lacuna::cli {

// A flag that takes a duration of at least a second. `target` is a Duration, or an optional one.
template <class Target>
CLI::Option* add_duration(CLI::App& command, const std::string& name, Target& target,
                          const std::string& help) {
  const auto read = [&target, name](const std::string& text) {
    const auto duration = parse_duration(text);
    if (!duration || *duration < std::chrono::seconds(1) || duration->count() % 1000 != 0) {
      throw CLI::ValidationError(name,
                                 "'" + text + "' is not a duration in whole seconds, such as 30s, 5m or 7d");
    }
    target = *duration;
  };
  return command.add_option_function<std::string>(name, read, help)->type_name("DURATION");
}

}  // namespace lacuna::cli
