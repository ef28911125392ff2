#include "cli/commands.hpp"
#include "cli/recording_flags.hpp"
#include "config/config.hpp"
#include "daemon/service.hpp"

namespace lacuna::cli {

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

}  // namespace lacuna::cli
