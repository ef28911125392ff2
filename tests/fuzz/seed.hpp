// Lets ordinary tests hand their inputs to the fuzz targets.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>

namespace lacuna::test {

// Saves `input` for tests/fuzz/<target>_fuzz.cpp below LACUNA_FUZZ_SEEDS, if that is set. Returns it.
inline std::string_view seed_fuzzer(std::string_view target, std::string_view input) {
  constexpr std::size_t most_bytes = std::size_t{32} << 10U;
  const char* seeds = std::getenv("LACUNA_FUZZ_SEEDS");  // NOLINT(concurrency-mt-unsafe): no test changes it
  if (seeds != nullptr && input.size() <= most_bytes) {
    const auto folder = std::filesystem::path(seeds) / target;
    std::filesystem::create_directories(folder);
    std::ofstream(folder / std::to_string(std::hash<std::string_view>{}(input)), std::ios::binary) << input;
  }
  return input;
}

// For a target whose input is a run of parts: a letter for its kind, two bytes of length, and the bytes.
inline std::string fuzz_part(char kind, std::string_view bytes) {
  return std::string{kind, static_cast<char>(bytes.size()), static_cast<char>(bytes.size() >> 8U)}.append(
      bytes);
}

}  // namespace lacuna::test
