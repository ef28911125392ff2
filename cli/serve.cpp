#include <malloc.h>

#include "cli/commands.hpp"
#include "cli/recording_flags.hpp"
#include "config/config.hpp"
#include "daemon/service.hpp"

namespace lacuna::cli {

void serve(const ServeFlags& flags) {
  // The allocator would otherwise keep the large blocks of each refit and checkpoint, in every thread's
  // arena. It does keep a few megabytes, or each bin would have to fetch its pages anew.
  // With an arena for every worker, the gaps between small blocks would grow with the number of cores.
  // NOLINTBEGIN(concurrency-mt-unsafe): no thread has begun
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  mallopt(M_ARENA_MAX, 4);
  // NOLINTEND(concurrency-mt-unsafe)
  daemon::ServiceFiles files{.load = [&] { return config::load(flags.config); }};
  if (!flags.primer.empty()) {
    files.open_primer = [&](daemon::Options settings) {
      settings.bin = settings.bin.value_or(daemon::default_bin);
      return open_recording(flags.primer, settings,
                            {.trace = {.measure = measure_of_flag(flags.primer_measure)}});
    };
  }
  daemon::serve(files);
}

}  // namespace lacuna::cli
