find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

lacuna_test(ingest lacuna_ingest PkgConfig::zstd ZLIB::ZLIB)
