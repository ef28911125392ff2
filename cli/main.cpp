#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "cli/command_line.hpp"

int main(int argc, char** argv) {
  // A file that outgrows its limit is then an error like any other, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    spdlog::set_default_logger(spdlog::stderr_color_mt("lacuna"));
    spdlog::set_pattern("%^%l%$: %v");
    return lacuna::cli::run_command_line(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return EXIT_FAILURE;
}
