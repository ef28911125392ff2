// lacuna-bench banks: the bank-conflict model's predictions beside the card's own cycles.
#include "kernels/banks.hpp"

#include <fmt/core.h>

#include "bench/commands.hpp"
#include "kernels/cuda/ablations/bank_probe.hpp"
#include "kernels/solver.hpp"

namespace lacuna::bench {
namespace {

#ifdef LACUNA_HAS_CUDA
namespace banks = kernels::banks;

void compare(banks::Layout layout, banks::Pattern pattern) {
  std::array<int, banks::warp_lanes> elements{};
  for (int lane = 0; lane < banks::warp_lanes; ++lane)
    elements[lane] = banks::element_of(layout, pattern, lane);
  const int phases = banks::warp_lanes / banks::slots(pattern.access_bytes);
  fmt::print(R"({{"bytes": {}, "row_stride": {}, "swizzle_mask": {}, "columns": {}, "column_step": {}, )"
             R"("predicted_cycles": {}, "measured_cycles": {:.2f}}})"
             "\n",
             pattern.access_bytes, layout.row_stride, layout.swizzle_mask, pattern.columns,
             pattern.column_step, phases * banks::ways(layout, pattern),
             kernels::cuda::cycles_per_load(pattern.access_bytes, elements));
}
#endif

void run() {
  const kernels::GpuStatus gpu = kernels::probe_gpu();
  if (!gpu.usable) throw kernels::DeviceError("no usable GPU: " + gpu.description);
#ifdef LACUNA_HAS_CUDA
  for (const int bytes : {4, 8, 16}) {
    for (const int stride : {1, 2, 3, 4, 6, 8, 16, 23, 32, 33}) compare({stride}, {bytes});
    for (const int length : {2, 4, 8, 32}) compare(banks::swizzled(length, bytes), {bytes});
    for (const int stride : {8, 12, 32}) {
      compare({stride}, {.access_bytes = bytes, .columns = 4});
      compare({stride}, {.access_bytes = bytes, .columns = 4, .column_step = 0});
    }
  }
#endif
}

}  // namespace

void add_banks(CLI::App& program) {
  program.add_subcommand("banks", "Check the bank-conflict model against the GPU; prints JSON Lines")
      ->callback(run);
}

}  // namespace lacuna::bench
