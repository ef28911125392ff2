find_package(Eigen3 REQUIRED NO_MODULE)
find_package(hwy REQUIRED)
lacuna_test(kernels lacuna_kernels Eigen3::Eigen hwy::hwy)
