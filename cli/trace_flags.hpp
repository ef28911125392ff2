// The flags that say how to read a trace, for every command that takes one.
#pragma once

#include <CLI/CLI.hpp>

#include <string>

#include "core/time.hpp"
#include "ingest/traces/options.hpp"

namespace lacuna::cli {

// `options` must live as long as the command.
void add_trace_flags(CLI::App& command, ingest::TraceOptions& options);

// A flag that takes an instant. `target` is a Timestamp, or an optional one; `name` is a literal.
template <class Target>
CLI::Option* add_time(CLI::App& command, const char* name, Target& target, const std::string& help) {
  const auto read = [&target, name](const std::string& text) {
    const auto time = parse_time(text);
    if (!time) throw CLI::ValidationError(name, "'" + text + "' is not a time such as 2025-01-06T00:00:00Z");
    target = *time;
  };
  return command.add_option_function<std::string>(name, read, help)->type_name("TIME");
}

}  // namespace lacuna::cli
