find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(cereal REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

lacuna_library(pipeline)
lacuna_use_precompiled(lacuna_pipeline service)
target_link_libraries(lacuna_pipeline
  PUBLIC lacuna_core lacuna_ingest lacuna_completion lacuna_alerts Boost::json spdlog::spdlog
  PRIVATE SQLite::SQLite3 cereal::cereal PkgConfig::zstd ZLIB::ZLIB)
