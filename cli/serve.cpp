#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "config/config.hpp"
#include "daemon/service.hpp"

namespace lacuna::cli {

void add_serve(CLI::App& app) {
  const auto file = std::make_shared<std::string>();
  CLI::App* command = app.add_subcommand("serve", "Run the daemon");
  command->add_option("--config", *file, "The configuration file")->type_name("FILE")->required();
  command->callback([file] { daemon::serve(config::load(*file)); });
}

}  // namespace lacuna::cli
