# These run the real program, and look at its page in Chromium.
find_package(Python3 COMPONENTS Interpreter REQUIRED)
foreach(name IN ITEMS report live)
  add_test(NAME page.${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py -v)
  set_tests_properties(page.${name} PROPERTIES LABELS page TIMEOUT 600 SKIP_RETURN_CODE 77
                                               ENVIRONMENT LACUNA_PROGRAM=$<TARGET_FILE:lacuna>)
endforeach()
