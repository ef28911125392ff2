# How a folder becomes a target. scripts/check-includes holds each folder to the ones that it may use.

# Every .cpp file below the current folder, as the static library lacuna_<name>.
function(lacuna_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(lacuna_${name} STATIC ${sources})
  target_include_directories(lacuna_${name} PUBLIC ${PROJECT_SOURCE_DIR})
endfunction()

# Every .cpp file below tests/<name>, as the GoogleTest program build/tests/<name>_test.
function(lacuna_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  lacuna_use_precompiled(${name}_test test)
  target_link_libraries(${name}_test PRIVATE lacuna_test_support ${ARGN})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  set(timeout_seconds 300)
  if(LACUNA_SANITIZE)
    set(timeout_seconds 1800)
  endif()
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${name} TIMEOUT ${timeout_seconds})
endfunction()
