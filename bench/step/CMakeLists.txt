# Apart from lacuna-bench, which stays free of the pipeline's shared libraries.
add_executable(lacuna-bench-step main.cpp)
target_link_libraries(lacuna-bench-step PRIVATE lacuna_pipeline CLI11::CLI11)
set_target_properties(lacuna-bench-step PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
