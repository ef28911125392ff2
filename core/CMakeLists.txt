find_library(CCTZ_LIBRARY cctz REQUIRED)

lacuna_library(core)
lacuna_use_precompiled(lacuna_core standard)
target_link_libraries(lacuna_core PUBLIC fmt::fmt ${CCTZ_LIBRARY} PRIVATE Boost::headers Threads::Threads)
