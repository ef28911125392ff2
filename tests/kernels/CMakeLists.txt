find_package(Eigen3 REQUIRED NO_MODULE)

lacuna_test(kernels lacuna_reference lacuna_highway Eigen3::Eigen)
if(LACUNA_BENCHMARKS AND LACUNA_HAS_CUDA)
  target_link_libraries(kernels_test PRIVATE lacuna_ablations)
endif()
