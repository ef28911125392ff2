// The stored form of bins and names. It is part of the state's format: a change needs a migration.
//
// Each is one zstd frame with a checksum, around cereal's portable binary encoding (little-endian numbers; a
// 64-bit count before each list or string). Unpacking throws DamageError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/bin.hpp"

namespace lacuna::pipeline {

// Each run of `run_bytes` is coded by itself, which pays where the runs hold unlike things.
std::string compress(std::string_view bytes, std::size_t run_bytes = SIZE_MAX);
std::string decompress(std::string_view frame);

std::string pack(const ClosedBin& bin);
ClosedBin unpack_bin(std::string_view packed);

// In the store, a large bin is packed without its cells, and one frame of columns follows for each matrix.
std::string pack_stored(const ClosedBin& bin);
ClosedBin unpack_stored_bin(std::string_view stored);

std::string pack(const NodeNames& names);
NodeNames unpack_names(std::string_view packed);

}  // namespace lacuna::pipeline
