find_package(Eigen3 REQUIRED NO_MODULE)

lacuna_library(completion)
lacuna_use_precompiled(lacuna_completion standard)
target_link_libraries(lacuna_completion PUBLIC lacuna_core lacuna_kernels Eigen3::Eigen PRIVATE Threads::Threads)
