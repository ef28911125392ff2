find_package(tomlplusplus REQUIRED)

lacuna_library(config)

target_link_libraries(lacuna_config PUBLIC lacuna_daemon PRIVATE tomlplusplus::tomlplusplus)
# The configuration is read once, so the time to compile it matters more than its speed. GCC cannot use
# the precompiled headers at another level of optimisation.
target_compile_options(lacuna_config PRIVATE -Og)
