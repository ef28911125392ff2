cmake_minimum_required(VERSION 3.25)
project(lacuna VERSION 0.1.0 DESCRIPTION "Network telemetry anomaly detector" LANGUAGES C CXX)

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
include(cmake/Highway.cmake)
include(cmake/Precompiled.cmake)

set(LACUNA_FOLDERS core kernels ingest completion alerts pipeline daemon config cli)
foreach(folder IN LISTS LACUNA_FOLDERS)
  add_subdirectory(${folder})
endforeach()

if(LACUNA_BENCHMARKS)
  add_subdirectory(bench)
else()
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()

if(LACUNA_SANITIZE)
  # With instrumentation, the kernels take minutes to compile at their usual level.
  target_compile_options(lacuna_kernels PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
  if(LACUNA_SANITIZE STREQUAL "thread")
    # Threads do the same on every instruction set.
    target_compile_definitions(lacuna_kernels PRIVATE HWY_COMPILE_ONLY_STATIC)
  endif()
endif()

include(cmake/Install.cmake)

if(LACUNA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
