# These compare the program with what a release gave and stored. README.md says how.
find_package(Python3 COMPONENTS Interpreter REQUIRED)
foreach(name IN ITEMS results upgrade relearning)
  add_test(NAME release.${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py
                                        $<TARGET_FILE:lacuna> -v)
  set_tests_properties(release.${name} PROPERTIES LABELS release TIMEOUT 600)
endforeach()
set_tests_properties(release.upgrade release.relearning PROPERTIES RESOURCE_LOCK webhook_address)
