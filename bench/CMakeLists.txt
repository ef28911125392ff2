find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(lacuna-bench ${sources})
# Header-only, so that the program can be copied to a GPU host as it is.
target_link_libraries(lacuna-bench PRIVATE lacuna_reference $<TARGET_NAME_IF_EXISTS:lacuna_ablations> CLI11::CLI11
                                           fmt::fmt-header-only Threads::Threads)
set_target_properties(lacuna-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_subdirectory(flows)
add_subdirectory(merge)

# The files that use CLI11 hold no loop that is timed, and take three times as long to compile optimised.
set_source_files_properties(main.cpp als.cpp banks.cpp ideas.cpp solvers.cpp window.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_subdirectory(step)
