# Language levels, warnings, sanitizers and the optional CUDA compiler.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Folders with loops to vectorise ask for -O3 themselves; the rest only compile more slowly with it.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(LACUNA_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for when nvcc is found")
set(LACUNA_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize: address,undefined or thread")
option(LACUNA_NATIVE "Build the CPU kernels only for the best instruction set of this machine" OFF)
option(LACUNA_UNITY "Compile each library of the product as one file, which is faster from cold" OFF)
option(LACUNA_TESTS "Build the tests" ON)
option(LACUNA_BENCHMARKS "Put the benchmarks and the ablation kernels in the default target, and test the latter" OFF)
option(LACUNA_FUZZ "Link the fuzz targets. Needs clang" OFF)
option(LACUNA_WERROR "Treat compiler warnings as errors" ON)

find_program(LACUNA_CCACHE ccache)
if(LACUNA_CCACHE)
  # Without these settings, ccache passes over every file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime CCACHE_DEPEND=1
      ${LACUNA_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${LACUNA_CCACHE})
endif()

if(LACUNA_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(LACUNA_HAS_CUDA ${CMAKE_CUDA_COMPILER})
else()
  set(LACUNA_HAS_CUDA ${LACUNA_CUDA})
endif()

if(LACUNA_HAS_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 80-real 89-real 90)
  endif()
  # Static, so that the binary starts on a machine with no NVIDIA software.
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  enable_language(CUDA)
  # CMake 3.25.1 does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_STANDARD_REQUIRED ON)
  block(SCOPE_FOR VARIABLES)
    # For a project that needs 3.25, CMake 3.25.1 marks nvToolsExt as deprecated, and fails because CUDA 13 has none.
    set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)
    find_package(CUDAToolkit REQUIRED)
  endblock()
else()
  message(STATUS "Building without the CUDA back end")
endif()

add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wnon-virtual-dtor;-Woverloaded-virtual>"
  # Designated initialisers leave members at their defaults on purpose.
  "$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>"
  # For `#pragma omp simd`, which needs no library.
  "$<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd>"
  # Nothing reads errno after a mathematical function, and setting it keeps loops from being vectorised.
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra;--expt-relaxed-constexpr>")
if(LACUNA_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()
if(LACUNA_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -D_GLIBCXX_ASSERTIONS")
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${LACUNA_SANITIZE};-fno-sanitize-recover=all;-g1>")
  add_link_options(-fsanitize=${LACUNA_SANITIZE})
endif()
add_link_options(LINKER:--as-needed)

find_program(LACUNA_MOLD mold)
if(LACUNA_MOLD AND NOT LACUNA_SANITIZE)
  add_link_options(-fuse-ld=mold)
endif()
