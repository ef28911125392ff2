#include "pipeline/state/state_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "pipeline/state/salvage.hpp"

namespace lacuna::pipeline {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t application_id = 0x4c434e41;  // LCNA
constexpr std::int64_t last_possible_format = 255;   // a higher number is damage, and not the future

fs::path log_of(fs::path database) {
  return database += "-wal";
}

fs::path draft_of(fs::path database) {
  return database += ".new";
}

std::int64_t format_of(Database& database) {
  return database.integer("PRAGMA user_version").value_or(0);
}

// With the file to ourselves the log needs no shared memory, so a full disk can still be read. An operator's
// sqlite3 shell that has it open is no reason to do without it, though.
Database open_database(const fs::path& path) {
  try {
    Database database(path);
    database.execute("PRAGMA locking_mode = EXCLUSIVE");
    format_of(database);  // takes the lock
    return database;
  } catch (const LockedError&) {
    return Database(path);
  }
}

bool is_empty_file(const fs::path& path) {
  std::error_code absent;
  return fs::file_size(path, absent) == 0;
}

// Whether its tables are defined as these steps define them. It may have others too.
bool has_tables_of(Database& database, Migrations steps) {
  Database made_anew("");
  migrate(made_anew, steps);
  for (Query tables = made_anew.query("SELECT sql FROM sqlite_schema WHERE type = 'table'"); tables.next();) {
    if (!database.integer("SELECT 1 FROM sqlite_schema WHERE sql = ?", tables.bytes(0))) return false;
  }
  return true;
}

// A writable copy of a database and its log, which is removed on destruction.
class ScratchCopy {
 public:
  ScratchCopy(const fs::path& original, fs::path copy) : path_(std::move(copy)) {
    remove();
    std::error_code error;
    for (const auto& [from, to] : {std::pair(original, path_), std::pair(log_of(original), log_of(path_))}) {
      if (fs::copy_file(from, to, error)) fs::permissions(to, fs::perms::owner_all, error);
    }
  }
  ~ScratchCopy() { remove(); }
  ScratchCopy(const ScratchCopy&) = delete;
  ScratchCopy& operator=(const ScratchCopy&) = delete;

  const fs::path& path() const { return path_; }

  // The first page says where each table begins, and that is the same in any file that was made by the same
  // steps.
  void take_first_page(const fs::path& sound) const {
    constexpr std::size_t page_bytes = 4096;
    constexpr std::size_t page_count_offset =
        28;  // four bytes; with 0 there, SQLite goes by the file's length
    std::string page(page_bytes, '\0');
    std::ifstream(sound, std::ios::binary).read(page.data(), std::ssize(page));
    page.replace(page_count_offset, 4, 4, '\0');
    std::fstream(path_, std::ios::binary | std::ios::in | std::ios::out) << page;
  }

 private:
  void remove() const {
    std::error_code ignored;
    fs::remove(path_, ignored);
    fs::remove(log_of(path_), ignored);
  }

  fs::path path_;
};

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
  if (!fs::exists(path_)) create(steps);
  // SQLite would take it for a new one, and delete its log.
  if (is_empty_file(path_)) throw DamageError("it is empty");
  Database database = open_database(path_);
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

// It takes its name only once it is whole, so neither a kill nor a full disk leaves a file that looks
// emptied.
void StateFile::create(Migrations steps) const {
  std::error_code error;
  fs::remove(draft_of(path_), error);
  {
    Database draft(draft_of(path_));
    migrate(draft, steps);
  }
  fs::remove(log_of(path_), error);  // of a file that has been removed
  if (!error) fs::rename(draft_of(path_), path_, error);
  if (error) throw StorageError(error.message());
}

std::optional<Database> StateFile::open_copy(Migrations steps) const {
  // SQLite cannot read a log that it may not write to, so it is given files of its own.
  std::error_code error;
  std::string folder = fs::temp_directory_path(error) / "lacuna-XXXXXX";
  if (error || !fs::exists(path_, error) || mkdtemp(folder.data()) == nullptr) return std::nullopt;
  const std::shared_ptr<void> cleanup(nullptr, [&](void*) { fs::remove_all(folder, error); });
  const ScratchCopy original(path_, fs::path(folder) / path_.filename());
  try {
    Database readable = open_database(original.path());
    if (checked_format(readable, steps) == 0) return std::nullopt;
    Database copy("");
    readable.copy_to(copy);
    return copy;
  } catch (const StorageError& failure) {
    spdlog::warn("cannot read {} either: {}", path_.string(), failure.what());
    return std::nullopt;
  }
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

// The sound file takes the name only once it is whole, so a kill on the way leads to another attempt.
void StateFile::replace_damaged(Migrations steps, std::string_view cause) const {
  const fs::path sound = draft_of(path_);
  std::error_code error;
  std::uint64_t rows = 0;
  fs::remove(sound, error);
  try {
    rows = salvage_into(sound, steps);
  } catch (const StorageError& failure) {
    spdlog::error("cannot save what is left of {}: {}", path_.string(), failure.what());
    fs::remove(sound, error);
  }
  const fs::path aside = unused_path("damaged");
  if (fs::exists(log_of(path_), error)) fs::rename(log_of(path_), log_of(aside), error);
  if (!error) fs::rename(path_, aside, error);
  if (!error && fs::exists(sound, error)) fs::rename(sound, path_, error);
  if (error) throw StorageError("cannot move it aside: " + error.message());
  spdlog::warn(
      "{} is damaged ({}); it is set aside as {}, and a new one begins with the {} rows that could be read",
      path_.string(), cause, aside.string(), rows);
}

std::uint64_t StateFile::salvage_into(const fs::path& sound, Migrations steps) const {
  const auto open_leniently = [](const fs::path& path) {
    Database database(path);
    // The second of these makes SQLite put up with a file that was cut short.
    database.execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA writable_schema = ON");
    return database;
  };
  std::optional<Database> damaged;
  bool has_tables = false;
  bool is_foreign = false;
  try {
    if (!is_empty_file(path_)) {
      damaged = open_leniently(path_);
      if (const std::int64_t format = format_of(*damaged); format > 0 && format < std::ssize(steps))
        steps = steps.first(format);
      has_tables = has_tables_of(*damaged, steps);
      is_foreign = damaged->integer("PRAGMA application_id") != application_id;
    }
  } catch (const StorageError&) {
    has_tables = false;
  }
  Database target(sound);
  migrate(target, steps);
  if (damaged && has_tables) return salvage_rows(*damaged, target);
  if (is_foreign) return 0;

  damaged.reset();
  const ScratchCopy copy(path_, fs::path(path_) += ".scratch");
  copy.take_first_page(sound);
  Database patched = open_leniently(copy.path());
  return salvage_rows(patched, target);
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
  if (format <= 0 || format > last_possible_format ||
      database.integer("PRAGMA application_id") != application_id)
    throw DamageError("it is not Lacuna's");
  if (format > std::ssize(steps)) {
    throw Error(
        fmt::format("{} has format {}, from a newer Lacuna; this one reads up to format {}. Upgrade Lacuna, "
                    "or put back the copy that the newer one left beside it.",
                    path_.string(), format, steps.size()));
  }
  if (!has_tables_of(database, steps.first(format)))
    throw DamageError("its tables are not as they were made");
  Query verdict = database.query("PRAGMA quick_check(1)");
  if (verdict.next() && verdict.bytes(0) != "ok") throw DamageError("its pages are inconsistent");
  return format;
}

}  // namespace lacuna::pipeline
