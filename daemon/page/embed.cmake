# Run with cmake -P. Writes OUTPUT, a source file that defines what assets.hpp declares.

cmake_minimum_required(VERSION 3.25)
set(assets ${CMAKE_CURRENT_LIST_DIR}/assets)

# Appends a module to `script`, after those that it imports. A report is one file, so the modules become one,
# and their top-level names must differ.
function(append_module name)
  if(name IN_LIST appended)
    return()
  endif()
  list(APPEND appended ${name})
  file(READ ${assets}/${name} text)
  string(REGEX MATCHALL "from \"\\./[a-z_]+\\.js\"" imports "${text}")
  foreach(import IN LISTS imports)
    string(REGEX MATCH "[a-z_]+\\.js" imported ${import})
    append_module(${imported})
  endforeach()
  string(REGEX REPLACE "import {[^}]*} from \"[^\"]*\";\n" "" text "${text}")
  set(script "${script}${text}" PARENT_SCOPE)
  set(appended ${appended} PARENT_SCOPE)
endfunction()

function(define name hex)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  file(APPEND ${OUTPUT} "constexpr char ${name}_bytes[]{${bytes}};\n"
                        "const std::string_view ${name}(${name}_bytes, sizeof(${name}_bytes));\n")
endfunction()

file(READ ${assets}/index.html markup)
file(READ ${assets}/style.css style)
append_module(main.js)

file(WRITE ${OUTPUT} "#include \"daemon/page/assets.hpp\"\nnamespace lacuna::daemon::page::assets {\n")
foreach(name IN ITEMS markup style script)
  string(HEX "${${name}}" hex)
  define(${name} ${hex})
endforeach()
foreach(name IN ITEMS style script)
  string(SHA256 hex "${${name}}")
  define(${name}_sha256 ${hex})
endforeach()
file(APPEND ${OUTPUT} "}\n")
