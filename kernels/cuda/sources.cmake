# Host code is in .cpp files, which compile once; a .cu file compiles for each architecture.
file(GLOB cuda_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp ${CMAKE_CURRENT_LIST_DIR}/*.cu)
target_sources(lacuna_kernels PRIVATE ${cuda_sources})
target_compile_definitions(lacuna_kernels PUBLIC LACUNA_HAS_CUDA)
target_compile_options(lacuna_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
target_link_libraries(lacuna_kernels PRIVATE CUDA::cudart_static)
