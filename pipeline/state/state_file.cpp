#include "pipeline/state/state_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace lacuna::pipeline {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t application_id = 0x4c434e41;  // LCNA

fs::path log_of(fs::path database) {
  return database += "-wal";
}

std::int64_t format_of(Database& database) {
  return database.integer("PRAGMA user_version").value_or(0);
}

// One process has the file, so the log needs no shared memory, and a full disk can still be read.
Database open_alone(const fs::path& path) {
  Database database(path);
  database.execute("PRAGMA locking_mode = EXCLUSIVE");
  return database;
}

}  // namespace

void migrate(Database& database, Migrations steps) {
  const auto format = static_cast<std::size_t>(format_of(database));
  if (format == steps.size()) return;
  database.transact([&] {
    for (const std::string_view step : steps.subspan(format)) database.execute(std::string(step));
    database.execute(
        fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, steps.size()));
  });
}

StateFile::StateFile(const fs::path& directory) : path_(directory / "lacuna.db") {
  std::error_code error;
  fs::create_directories(directory, error);
  lock_ = ::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock_ < 0) {
    const std::string cause = error ? error.message() : std::generic_category().message(errno);
    throw StorageError(fmt::format("cannot open {}: {}", directory.string(), cause));
  }
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    throw Error(fmt::format("another Lacuna is using the state directory {}", directory.string()));
  }
}

StateFile::~StateFile() {
  close(lock_);
}

Database StateFile::open(Migrations steps) const {
  if (access(path_.parent_path().c_str(), W_OK) != 0 ||
      (fs::exists(path_) && access(path_.c_str(), W_OK) != 0)) {
    throw StorageError(std::generic_category().message(errno));
  }
  Database database = open_alone(path_);
  const std::int64_t format = checked_format(database, steps);
  if (format != 0 && format < std::ssize(steps)) {
    const fs::path copy = keep_copy(database, fmt::format("format-{}", format));
    spdlog::info("migrating the state to format {}; {} is a copy to roll back to", steps.size(),
                 copy.string());
  }
  database.execute(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216");
  migrate(database, steps);
  return database;
}

Database StateFile::open_copy(Migrations steps) const {
  Database copy("");
  // SQLite cannot read a log that it may not write to, so it is given files of its own.
  std::error_code error;
  std::string folder = fs::temp_directory_path(error) / "lacuna-XXXXXX";
  if (!error && fs::exists(path_, error) && mkdtemp(folder.data()) != nullptr) {
    const std::shared_ptr<void> cleanup(nullptr, [&](void*) { fs::remove_all(folder, error); });
    const fs::path original = fs::path(folder) / path_.filename();
    for (const auto& [from, to] : {std::pair(path_, original), std::pair(log_of(path_), log_of(original))}) {
      if (fs::copy_file(from, to, error)) fs::permissions(to, fs::perms::owner_all, error);
    }
    try {
      Database readable = open_alone(original);
      checked_format(readable, steps);
      readable.copy_to(copy);
    } catch (const StorageError& failure) {
      spdlog::warn("cannot read {} either: {}", path_.string(), failure.what());
    }
  }
  migrate(copy, steps);
  return copy;
}

fs::path StateFile::keep_copy(Database& database, const std::string& label) const {
  fs::path copy = unused_path(label);
  try {
    database.run("VACUUM INTO ?", std::string_view(copy.native()));
  } catch (const StorageError&) {
    std::error_code ignored;
    fs::remove(copy, ignored);
    throw;
  }
  return copy;
}

fs::path StateFile::set_aside() const {
  fs::path aside = unused_path("damaged");
  std::error_code error;
  if (fs::exists(log_of(path_), error)) fs::rename(log_of(path_), log_of(aside), error);
  if (!error) fs::rename(path_, aside, error);
  if (error) throw StorageError("cannot move it aside: " + error.message());
  return aside;
}

fs::path StateFile::unused_path(const std::string& label) const {
  fs::path candidate = fmt::format("{}.{}", path_.string(), label);
  for (int number = 2; fs::exists(candidate); ++number)
    candidate = fmt::format("{}.{}.{}", path_.string(), label, number);
  return candidate;
}

std::int64_t StateFile::checked_format(Database& database, Migrations steps) const {
  const std::int64_t format = format_of(database);
  const bool is_empty = format == 0 && database.integer("SELECT count(*) FROM sqlite_schema") == 0;
  if (is_empty) return 0;
  if (format <= 0 || database.integer("PRAGMA application_id") != application_id)
    throw DamageError("it is not Lacuna's");
  if (format > std::ssize(steps)) {
    throw Error(
        fmt::format("{} has format {}, from a newer Lacuna; this one reads up to format {}. Upgrade Lacuna, "
                    "or put back the copy that the newer one left beside it.",
                    path_.string(), format, steps.size()));
  }
  Query verdict = database.query("PRAGMA quick_check(1)");
  if (verdict.next() && verdict.bytes(0) != "ok") throw DamageError("its pages are inconsistent");
  return format;
}

}  // namespace lacuna::pipeline
