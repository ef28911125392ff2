lacuna_library(alerts)
target_compile_options(lacuna_alerts PRIVATE -fno-math-errno)
target_link_libraries(lacuna_alerts PUBLIC lacuna_core lacuna_completion)
