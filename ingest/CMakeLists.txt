find_package(ZLIB REQUIRED)
find_package(cereal REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(pcap REQUIRED IMPORTED_TARGET libpcap)

lacuna_library(ingest)
target_link_libraries(lacuna_ingest PUBLIC lacuna_core PRIVATE Boost::json PkgConfig::zstd ZLIB::ZLIB pugixml::pugixml)
target_link_libraries(lacuna_ingest PRIVATE PkgConfig::pcap cereal::cereal)
