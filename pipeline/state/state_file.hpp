// The state directory: its lock, and a database in it that is sound and of the current format.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "pipeline/state/database.hpp"

namespace lacuna::pipeline {

// Step n, an SQL script, takes a database from format n to format n + 1; the first begins with an empty one.
using Migrations = std::span<const std::string_view>;

// Brings a database to the last format, in one transaction.
void migrate(Database& database, Migrations steps);

class StateFile {
 public:
  // Takes the directory for this process, making it if need be. Throws Error if another has it.
  explicit StateFile(const std::filesystem::path& directory);
  ~StateFile();
  StateFile(const StateFile&) = delete;
  StateFile& operator=(const StateFile&) = delete;

  const std::filesystem::path& path() const { return path_; }

  // An older format is copied aside, then migrated. A newer one throws Error, a damaged file DamageError,
  // and a disk that cannot be written StorageError; none of these changes the file.
  Database open(Migrations steps) const;

  // The file as a temporary database. Empty if there is none, or it cannot be read.
  std::optional<Database> open_copy(Migrations steps) const;

  // Copies the database to a new file beside it whose name ends with `label`, and returns its path.
  std::filesystem::path keep_copy(Database& database, const std::string& label) const;

  // Moves the file, which must be closed, out of the way, and puts in its place a sound one with the rows
  // that could still be read. `cause` is for the log.
  void replace_damaged(Migrations steps, std::string_view cause) const;

 private:
  void create(Migrations steps) const;
  std::uint64_t salvage_into(const std::filesystem::path& sound, Migrations steps) const;
  std::filesystem::path unused_path(const std::string& label) const;
  std::int64_t checked_format(Database& database, Migrations steps) const;

  std::filesystem::path path_;
  int lock_ = -1;
};

}  // namespace lacuna::pipeline
