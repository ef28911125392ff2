find_package(GTest REQUIRED)
include(GoogleTest)

# Tests spend longer in the compiler than they do running.
set(CMAKE_CXX_FLAGS_RELEASE "-Og")
if(LACUNA_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -D_GLIBCXX_ASSERTIONS")
endif()

lacuna_precompile(test HEADERS ${service_headers} <fstream> <random> <gmock/gmock.h>
                       LIBRARIES spdlog::spdlog Boost::json GTest::gmock)

add_subdirectory(support)
add_subdirectory(cluster)
foreach(folder IN LISTS LACUNA_FOLDERS)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
add_subdirectory(fuzz)
add_subdirectory(soak)
add_subdirectory(page)
add_subdirectory(release)
add_subdirectory(quality)
