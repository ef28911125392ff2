# Its CMake package would also ask for civetweb and curl, which the core does not need.
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

find_package(CURL REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(nats REQUIRED IMPORTED_TARGET libnats)

lacuna_library(daemon)
lacuna_use_precompiled(lacuna_daemon service)
target_compile_definitions(lacuna_daemon PRIVATE LACUNA_VERSION="${PROJECT_VERSION}")
target_link_libraries(lacuna_daemon PUBLIC lacuna_pipeline PkgConfig::prometheus Threads::Threads
                                    PRIVATE CURL::libcurl PkgConfig::systemd PkgConfig::nats)

find_package(ZLIB REQUIRED)
find_package(cereal REQUIRED)
file(GLOB page_assets CONFIGURE_DEPENDS page/assets/*)
add_custom_command(OUTPUT page_assets.cpp DEPENDS page/embed.cmake ${page_assets} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=page_assets.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake)
# In a target of its own, the generated file does not make the daemon's sources wait for the other libraries.
add_library(lacuna_page_assets OBJECT page_assets.cpp)
target_include_directories(lacuna_page_assets PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(lacuna_daemon PRIVATE lacuna_page_assets ZLIB::ZLIB cereal::cereal)

# A test that needs another clock links its own in place of this file's.
set_source_files_properties(wall_clock.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
