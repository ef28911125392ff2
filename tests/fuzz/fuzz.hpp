// What fuzz targets share. Each defines lacuna::fuzz::run, and is the only file of its program to include
// this.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string_view>

#include "core/bin.hpp"
#include "core/error.hpp"

namespace lacuna::fuzz {

// May throw Error, which is how bad input is refused. Any other exception is a finding.
void run(std::string_view input);

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

// For what we wrote ourselves, which must not be refused.
inline void must_accept(const std::function<void()>& read, const char* promise) {
  try {
    read();
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    require(false, promise);
  }
}

inline void require_well_formed(const ClosedBin& bin) {
  require(bin.nodes != nullptr, "a bin has names");
  for (const Matrix& matrix : bin.matrices) {
    require(std::ranges::adjacent_find(matrix.cells, std::greater_equal{}, &Cell::pair) == matrix.cells.end(),
            "cells ascend by pair");
    for (const Cell& cell : matrix.cells) {
      require(std::isfinite(cell.value) && cell.value >= 0, "a value is finite and not negative");
      require(std::max(index_of(cell.pair.origin), index_of(cell.pair.destination)) < bin.nodes->size(),
              "every node has a name");
    }
  }
}

}  // namespace lacuna::fuzz

// libFuzzer names its entry, and a program includes this once.
// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    lacuna::fuzz::run({reinterpret_cast<const char*>(data), size});
  } catch (const lacuna::Error& error) {
    lacuna::fuzz::require(*error.what() != '\0', "a refusal has a cause");
  }
  return 0;
}
