lacuna_library(core)
target_link_libraries(lacuna_core PUBLIC fmt::fmt)
