find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(lacuna ${sources})
target_precompile_headers(lacuna PRIVATE ${service_headers} <CLI/CLI.hpp>)
target_compile_definitions(lacuna PRIVATE LACUNA_VERSION="${PROJECT_VERSION}")
target_link_libraries(lacuna PRIVATE lacuna_config CLI11::CLI11 spdlog::spdlog)
set_target_properties(lacuna PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
