#include "cli/commands.hpp"
#include "cli/read_ahead.hpp"
#include "cli/recording_flags.hpp"
#include "cli/shown_source.hpp"
#include "config/config.hpp"
#include "daemon/service.hpp"
#include "pipeline/engine/memory_budget.hpp"

namespace lacuna::cli {

void serve(const ServeFlags& flags) {
  pipeline::tune_allocator();
  daemon::ServiceFiles files{.load = [&] { return config::load(flags.config); }};
  if (!flags.primer.empty()) {
    files.open_primer = [&](daemon::Options settings) {
      settings.bin = settings.bin.value_or(daemon::default_bin);
      auto recording = open_recording(flags.primer, settings,
                                      {.trace = {.measure = measure_of_flag(flags.primer_measure)}});
      return std::make_unique<ShownSource>("Priming", std::make_unique<ReadAhead>(std::move(recording)));
    };
  }
  daemon::serve(files);
}

}  // namespace lacuna::cli
