find_package(ZLIB REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

lacuna_library(ingest)
target_link_libraries(lacuna_ingest PUBLIC lacuna_core PRIVATE Boost::json PkgConfig::zstd ZLIB::ZLIB pugixml::pugixml)
