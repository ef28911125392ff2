# The shared numerics live in this folder; each back end adds its sources to the same library.
file(GLOB sources CONFIGURE_DEPENDS *.cpp descent/*.cpp reference/*.cpp)
add_library(lacuna_kernels STATIC ${sources})
target_include_directories(lacuna_kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(lacuna_kernels PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O3>)
target_link_libraries(lacuna_kernels PRIVATE Threads::Threads)

include(cpu/sources.cmake OPTIONAL)
if(LACUNA_HAS_CUDA)
  include(cuda/sources.cmake OPTIONAL)
endif()
