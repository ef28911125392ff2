#include "kernels/cpu/matrix_unit.hpp"

#if defined(__x86_64__) && defined(__linux__)
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace lacuna::kernels::cpu {

bool enable_matrix_unit() {
#ifdef ARCH_REQ_XCOMP_PERM
  constexpr unsigned feature_leaf = 7;
  constexpr unsigned bf16_and_tiles = 1U << 22 | 1U << 24;
  constexpr long tile_data_state = 18;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid_count(feature_leaf, 0, &unused, &unused, &unused, &features) != 0 &&
         (features & bf16_and_tiles) == bf16_and_tiles &&
         syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, tile_data_state) == 0;
#else
  return false;
#endif
}

}  // namespace lacuna::kernels::cpu
