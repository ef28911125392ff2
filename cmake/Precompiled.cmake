# The precompiled headers, each of which several targets share. Parsing the libraries' headers would otherwise take
# half of the compiler's time. They hold no header of the project, so an edit never makes them stale.

set(standard_headers
    <algorithm> <array> <atomic> <bit> <charconv> <chrono> <cmath> <cstdint> <cstring> <deque> <functional> <limits>
    <map> <memory> <mutex> <numeric> <optional> <set> <span> <string> <string_view> <unordered_map> <utility> <vector>
    <fmt/format.h>)
set(service_headers
    ${standard_headers} <condition_variable> <filesystem> <ranges> <sstream> <thread> <spdlog/spdlog.h>
    <boost/json/parse.hpp> <boost/json/serialize.hpp>)

# Makes the target precompiled_<name>, which `lacuna_use_precompiled` refers to.
function(lacuna_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "" "HEADERS;LIBRARIES")
  file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
  add_library(precompiled_${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp)
  target_precompile_headers(precompiled_${name} PRIVATE ${its_HEADERS})
  target_link_libraries(precompiled_${name} PRIVATE ${its_LIBRARIES})
endfunction()

# The target also links the header's libraries, because it must be compiled with the same definitions.
function(lacuna_use_precompiled target name)
  get_target_property(libraries precompiled_${name} LINK_LIBRARIES)
  target_link_libraries(${target} PRIVATE ${libraries})
  target_precompile_headers(${target} REUSE_FROM precompiled_${name})
endfunction()

lacuna_precompile(standard HEADERS ${standard_headers} LIBRARIES fmt::fmt)
lacuna_precompile(service HEADERS ${service_headers} LIBRARIES spdlog::spdlog Boost::json)
