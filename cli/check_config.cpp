#include <fmt/core.h>

#include "cli/commands.hpp"
#include "config/config.hpp"

namespace lacuna::cli {

void check_config(const std::string& file) {
  const daemon::Options options = config::load(file);
  fmt::print("{} is valid: {} bins, a window of {}, HTTP on {}\n", file,
             format_duration(options.bin.value_or(daemon::default_bin)),
             format_duration(options.model.window), options.http.text());
}

}  // namespace lacuna::cli
