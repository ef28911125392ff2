#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "config/config.hpp"

namespace lacuna::cli {
namespace {

void check_config(const std::string& file) {
  const daemon::Options options = config::load(file);
  fmt::print("{} is valid: {} bins, a window of {}, HTTP on {}\n", file,
             format_duration(options.bin.value_or(daemon::default_bin)),
             format_duration(options.model.window), options.http.text());
}

}  // namespace

void add_check_config(CLI::App& app) {
  const auto file = std::make_shared<std::string>();
  CLI::App* command = app.add_subcommand("check-config", "Check a configuration file");
  command->add_option("file", *file, "The configuration file")->type_name("FILE")->required();
  command->callback([file] { check_config(*file); });
}

}  // namespace lacuna::cli
