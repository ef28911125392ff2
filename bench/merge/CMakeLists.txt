# Apart from lacuna-bench, because it needs the pipeline's libraries.
add_executable(lacuna-bench-merge merge.cpp)
target_link_libraries(lacuna-bench-merge PRIVATE lacuna_pipeline)
set_target_properties(lacuna-bench-merge PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
