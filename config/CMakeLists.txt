find_package(tomlplusplus REQUIRED)

lacuna_library(config)
target_link_libraries(lacuna_config PUBLIC lacuna_daemon PRIVATE tomlplusplus::tomlplusplus)
