#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/recording_flags.hpp"
#include "config/config.hpp"
#include "daemon/service.hpp"

namespace lacuna::cli {
namespace {

struct ServeFlags {
  std::string config;
  std::vector<std::string> primer;
};

void serve(const ServeFlags& flags) {
  daemon::Inputs inputs{.load = [&] { return config::load(flags.config); }};
  if (!flags.primer.empty()) {
    inputs.open_primer = [&](daemon::Options settings) {
      settings.bin = settings.bin.value_or(daemon::default_bin);
      return open_recording(flags.primer, settings, {});
    };
  }
  daemon::serve(inputs);
}

}  // namespace

void add_serve(CLI::App& app) {
  const auto flags = std::make_shared<ServeFlags>();
  CLI::App* command = app.add_subcommand("serve", "Run the daemon");
  command->add_option("--config", flags->config, "The configuration file; SIGHUP reads it again")
      ->type_name("FILE")
      ->required();
  command->add_option("--prime", flags->primer, "If the state is empty, first learn from this recording")
      ->type_name("INPUT");
  command->callback([flags] { serve(*flags); });
}

}  // namespace lacuna::cli
