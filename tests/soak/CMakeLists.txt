add_executable(lacuna-soak soak.cpp)
target_link_libraries(lacuna-soak PRIVATE lacuna_daemon)
set_target_properties(lacuna-soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The year, which takes minutes, is for running by hand.
add_test(NAME soak.quarter COMMAND lacuna-soak 90 1h 6)
set_tests_properties(soak.quarter PROPERTIES LABELS soak TIMEOUT 600)
