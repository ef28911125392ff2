# The product's kernels, for the CPU and perhaps for CUDA.
file(GLOB sources CONFIGURE_DEPENDS *.cpp descent/*.cpp cpu/*.cpp)
lacuna_library(kernels ${sources})
target_compile_options(lacuna_kernels PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O3>)
target_link_libraries(lacuna_kernels PRIVATE lacuna_highway Threads::Threads)

# The plain definitions, for tests and benchmarks.
file(GLOB sources CONFIGURE_DEPENDS reference/*.cpp)
lacuna_library(reference ${sources})
target_compile_options(lacuna_reference PRIVATE -O3)
target_link_libraries(lacuna_reference PUBLIC lacuna_kernels)

if(LACUNA_HAS_CUDA)
  # Host code is in .cpp files, which compile once; a .cu file compiles for each architecture.
  file(GLOB sources CONFIGURE_DEPENDS cuda/*.cpp cuda/*.cu cuda/dense/*.cpp cuda/dense/*.cu)
  list(FILTER sources EXCLUDE REGEX wgmma)
  lacuna_sources(lacuna_kernels ${sources})
  target_compile_definitions(lacuna_kernels PUBLIC LACUNA_HAS_CUDA)
  target_link_libraries(lacuna_kernels PRIVATE CUDA::cudart_static)

  # These instructions exist only on Hopper cards, and only those cards are given this code.
  add_library(lacuna_wgmma OBJECT EXCLUDE_FROM_ALL cuda/dense/wgmma_cells.cu)
  set_target_properties(lacuna_wgmma PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(lacuna_wgmma PRIVATE -gencode=arch=compute_90a,code=sm_90a)
  target_include_directories(lacuna_wgmma PRIVATE ${PROJECT_SOURCE_DIR})
  target_sources(lacuna_kernels PRIVATE $<TARGET_OBJECTS:lacuna_wgmma>)

file(GLOB sources CONFIGURE_DEPENDS cuda/ablations/*.cu)
  lacuna_library(ablations ${sources})
  target_compile_definitions(lacuna_ablations PUBLIC LACUNA_HAS_ABLATIONS)
  target_link_libraries(lacuna_ablations PUBLIC lacuna_kernels PRIVATE CUDA::cudart_static)
endif()
