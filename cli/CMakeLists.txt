find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(lacuna)
lacuna_sources(lacuna ${sources})
lacuna_use_precompiled(lacuna service)
target_compile_definitions(lacuna PRIVATE LACUNA_VERSION="${PROJECT_VERSION}")
target_link_libraries(lacuna PRIVATE lacuna_config CLI11::CLI11)
set_target_properties(lacuna PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
