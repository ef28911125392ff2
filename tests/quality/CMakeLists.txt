find_package(Python3 COMPONENTS Interpreter REQUIRED)
add_test(NAME quality COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/quality_test.py $<TARGET_FILE:lacuna>)
set_tests_properties(quality PROPERTIES LABELS quality TIMEOUT 600)
