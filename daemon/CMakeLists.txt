# Its CMake package would also ask for civetweb and curl, which the core does not need.
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

find_package(CURL REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(nats REQUIRED IMPORTED_TARGET libnats)

lacuna_library(daemon)
target_compile_definitions(lacuna_daemon PRIVATE LACUNA_VERSION="${PROJECT_VERSION}")
target_link_libraries(lacuna_daemon PUBLIC lacuna_pipeline PkgConfig::prometheus Threads::Threads
                                    PRIVATE CURL::libcurl PkgConfig::systemd PkgConfig::nats)

find_package(ZLIB REQUIRED)
file(GLOB page_assets CONFIGURE_DEPENDS page/assets/*)
add_custom_command(OUTPUT page_assets.cpp DEPENDS page/embed.cmake ${page_assets} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=page_assets.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake)
target_sources(lacuna_daemon PRIVATE page_assets.cpp)
target_link_libraries(lacuna_daemon PRIVATE ZLIB::ZLIB)
