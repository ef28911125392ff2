// The main() of a benchmark program.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <exception>
#include <iostream>

namespace lacuna::bench {

// `define` adds the options, and the callbacks that do the work. The exit status is 2 for a mistake in the
// arguments, and 1 for any other error.
inline int run_program(const char* name, void (*define)(CLI::App&), int argc, char** argv) {
  try {
    CLI::App program("", name);
    define(program);
    try {
      program.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return program.exit(error) == 0 ? 0 : 2;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << name << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace lacuna::bench
