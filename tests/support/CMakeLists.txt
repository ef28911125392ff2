find_package(CURL REQUIRED)

lacuna_library(test_support)
lacuna_use_precompiled(lacuna_test_support test)
target_link_libraries(lacuna_test_support PUBLIC GTest::gmock GTest::gtest_main PRIVATE lacuna_kernels CURL::libcurl)
target_compile_definitions(lacuna_test_support PRIVATE LACUNA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
