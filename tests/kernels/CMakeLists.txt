find_package(Eigen3 REQUIRED NO_MODULE)
lacuna_test(kernels lacuna_kernels Eigen3::Eigen)
