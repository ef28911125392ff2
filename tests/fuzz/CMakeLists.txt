# Each NAME_fuzz.cpp here is the libFuzzer target NAME_fuzz; scripts/fuzz builds and runs them. In an ordinary
# build they are only compiled, so that they stay correct and are linted.
if(LACUNA_FUZZ)
  # Only the folders that hold parsers report their coverage: it would slow the numerics for nothing.
  foreach(folder IN ITEMS core ingest pipeline daemon config)
    target_compile_options(lacuna_${folder} PRIVATE -fsanitize=fuzzer-no-link)
    # Clang refuses a header that was precompiled without that option.
    set_target_properties(lacuna_${folder} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  endforeach()
endif()

function(lacuna_fuzz name)
  if(LACUNA_FUZZ)
    add_executable(${name}_fuzz ${name}_fuzz.cpp)
    target_compile_options(${name}_fuzz PRIVATE -O1 -fsanitize=fuzzer-no-link)
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
    set_target_properties(${name}_fuzz PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  else()
    add_library(${name}_fuzz OBJECT ${name}_fuzz.cpp)
  endif()
  target_link_libraries(${name}_fuzz PRIVATE ${ARGN})
endfunction()

lacuna_fuzz(fields lacuna_ingest)
lacuna_fuzz(measurements lacuna_ingest)
lacuna_fuzz(prefixes lacuna_ingest)
lacuna_fuzz(source lacuna_ingest)
lacuna_fuzz(datagrams lacuna_ingest)
lacuna_fuzz(recording lacuna_ingest)
lacuna_fuzz(saved_flows lacuna_ingest)
lacuna_fuzz(checkpoint lacuna_pipeline)
lacuna_fuzz(cluster lacuna_pipeline)
lacuna_fuzz(requests lacuna_daemon)
lacuna_fuzz(configuration lacuna_config)
