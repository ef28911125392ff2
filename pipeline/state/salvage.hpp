// Reads what is left of a damaged database. SQLite's own recovery is only in its shell, not in its library.
#pragma once

#include <cstdint>

#include "pipeline/state/database.hpp"

namespace lacuna::pipeline {

// Copies every row that can still be reached into the table of the same name in `target`, and returns their
// number. Throws StorageError only if `target` cannot be written.
std::uint64_t salvage_rows(Database& damaged, Database& target);

}  // namespace lacuna::pipeline
