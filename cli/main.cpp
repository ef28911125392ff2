#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <CLI/CLI.hpp>

#include <csignal>
#include <cstdio>
#include <new>

#include "cli/commands.hpp"

namespace lacuna::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

void log_to_standard_error() {
  spdlog::set_default_logger(spdlog::stderr_color_mt("lacuna"));
  spdlog::set_pattern("%^%l%$: %v");
}

int run(int argc, char** argv) {
  CLI::App app("Finds anomalies in network traffic, and fills in what was not measured.", "lacuna");
  app.set_version_flag("--version", "lacuna " LACUNA_VERSION);
  app.require_subcommand(0, 1);
  app.fallthrough();
  app.add_flag_callback(
      "-q,--quiet", [] { spdlog::set_level(spdlog::level::warn); }, "Log only warnings and errors");
  for (const auto add : {add_serve, add_replay, add_complete, add_inspect, add_generate, add_check_config})
    add(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_usage;
  }
  if (!app.get_subcommands().empty()) return 0;
  std::fputs(app.help().c_str(), stderr);
  return exit_usage;
}

}  // namespace
}  // namespace lacuna::cli

int main(int argc, char** argv) {
  // A file that outgrows its limit is then an error like any other, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    lacuna::cli::log_to_standard_error();
    return lacuna::cli::run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return lacuna::cli::exit_failure;
}
