# The target lacuna_highway: Highway, with the instruction sets for which the vector code is compiled. The program
# chooses among them when it starts.

find_package(hwy REQUIRED)

# The kernels keep arrays of vectors, which rules out SVE. The sets between these would add only compile time.
set(instruction_sets "HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON")
# Highway always needs one of these two, which run anywhere.
set(fallback_sets "HWY_EMU128|HWY_SCALAR")

if(LACUNA_NATIVE)
  # The better a set is, the lower its bit.
  try_run(status compiled SOURCE_FROM_CONTENT best_set.cpp "
    #include <hwy/targets.h>
    #include <cstdio>
    int main() {
      const auto sets = hwy::SupportedTargets() & (${instruction_sets}|${fallback_sets});
      std::fputs(hwy::TargetName(sets & -sets), stdout);
    }"
    NO_CACHE LINK_LIBRARIES hwy::hwy RUN_OUTPUT_VARIABLE best_set)
  if(NOT compiled OR NOT status EQUAL 0)
    message(FATAL_ERROR "Highway cannot tell which instruction sets this CPU has.")
  endif()
  string(TOUPPER ${best_set} best_set)
  set(instruction_sets HWY_${best_set})
  message(NOTICE "The CPU kernels are built only for ${best_set}, the best instruction set of this machine.")
endif()

add_library(lacuna_highway INTERFACE)
target_link_libraries(lacuna_highway INTERFACE hwy::hwy)
target_compile_definitions(lacuna_highway INTERFACE "HWY_DISABLED_TARGETS=(~(${instruction_sets}|${fallback_sets}))")
