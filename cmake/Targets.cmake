# How a folder becomes a target. scripts/check-includes holds each folder to the ones that it may use.

# Adds sources to a target. With LACUNA_UNITY its C++ files are compiled as one, so the names in their unnamed
# namespaces must differ. A file that Highway includes again for each instruction set stays apart.
function(lacuna_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  if(NOT LACUNA_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # GCC takes the included source files for headers, where a member's type must not be in an unnamed namespace.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  foreach(source IN LISTS ARGN)
    file(STRINGS ${source} includes_itself REGEX "hwy/foreach_target.h")
    if(includes_itself)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()

# The files named, or else every .cpp file below the current folder, as the static library lacuna_<name>. It is built
# only for a program that links it.
function(lacuna_library name)
  set(sources ${ARGN})
  if(NOT sources)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(lacuna_${name} STATIC EXCLUDE_FROM_ALL)
  lacuna_sources(lacuna_${name} ${sources})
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
