# Its CMake package would also ask for civetweb and curl, which the core does not need.
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

find_package(CURL REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

lacuna_library(daemon)
target_compile_definitions(lacuna_daemon PRIVATE LACUNA_VERSION="${PROJECT_VERSION}")
target_link_libraries(lacuna_daemon PUBLIC lacuna_pipeline PkgConfig::prometheus Threads::Threads
                                    PRIVATE CURL::libcurl PkgConfig::systemd)
