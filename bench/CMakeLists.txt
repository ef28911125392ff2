find_package(CLI11 REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(lacuna-bench ${sources})
# It links no library of the pipeline, and fmt's headers only, so that it can be copied to a GPU host as it is.
target_link_libraries(lacuna-bench PRIVATE lacuna_reference $<TARGET_NAME_IF_EXISTS:lacuna_ablations> CLI11::CLI11
                                           fmt::fmt-header-only Threads::Threads)
# The files that use CLI11 hold no loop that is timed, and take three times as long to compile optimised.
set_source_files_properties(main.cpp ablations.cpp als.cpp banks.cpp solvers.cpp window.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)

add_executable(lacuna-flow-bench flows/main.cpp)
target_link_libraries(lacuna-flow-bench PRIVATE lacuna_ingest)

add_executable(lacuna-bench-merge merge/merge.cpp)
target_link_libraries(lacuna-bench-merge PRIVATE lacuna_pipeline)

add_executable(lacuna-bench-step step/main.cpp)
target_link_libraries(lacuna-bench-step PRIVATE lacuna_pipeline CLI11::CLI11)
