add_executable(lacuna-flow-bench main.cpp)
target_link_libraries(lacuna-flow-bench PRIVATE lacuna_ingest)
set_target_properties(lacuna-flow-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
