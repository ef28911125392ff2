find_package(hwy REQUIRED)

file(GLOB cpu_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(lacuna_kernels PRIVATE ${cpu_sources})
target_link_libraries(lacuna_kernels PRIVATE hwy::hwy)

# The kernels keep arrays of vectors, which rules out SVE; SSSE3 and AVX3_DL would add only compile time.
set(cpu_unused_targets "HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128")
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/arithmetic.cpp PROPERTIES
                            COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(${cpu_unused_targets})")
