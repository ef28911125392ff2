#include "pipeline/state/database.hpp"

#include <sqlite3.h>

namespace lacuna::pipeline {
namespace {

int checked(sqlite3* connection, int code) {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return code;
  const std::string cause = sqlite3_errmsg(connection);
  // One field of the file's header has no code of its own.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || cause == "unsupported file format")
    throw DamageError(cause);
  if (code == SQLITE_BUSY) throw LockedError(cause);
  throw StorageError(cause);
}

int checked(sqlite3_stmt* statement, int code) {
  return checked(sqlite3_db_handle(statement), code);
}

// SQLite takes a null pointer for NULL, which an empty view may have.
const char* data_of(std::string_view bytes) {
  return bytes.empty() ? "" : bytes.data();
}

}  // namespace

void Query::Reset::operator()(sqlite3_stmt* statement) const {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

void Query::bind(std::int64_t number) {
  checked(statement_.get(), sqlite3_bind_int64(statement_.get(), ++bound_, number));
}

void Query::bind(std::optional<std::int64_t> number) {
  if (number) {
    bind(*number);
  } else {
    ++bound_;
  }
}

void Query::bind(std::string_view text) {
  checked(statement_.get(), sqlite3_bind_text64(statement_.get(), ++bound_, data_of(text), text.size(),
                                                SQLITE_STATIC, SQLITE_UTF8));
}

void Query::bind(Blob blob) {
  checked(statement_.get(), sqlite3_bind_blob64(statement_.get(), ++bound_, data_of(blob.bytes),
                                                blob.bytes.size(), SQLITE_STATIC));
}

void Query::bind_row(const Query& other, int first_column) {
  sqlite3_stmt* row = other.statement_.get();
  for (int column = first_column; column < sqlite3_column_count(row); ++column)
    checked(statement_.get(),
            sqlite3_bind_value(statement_.get(), ++bound_, sqlite3_column_value(row, column)));
}

bool Query::next() {
  return checked(statement_.get(), sqlite3_step(statement_.get())) == SQLITE_ROW;
}

bool Query::is_null(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

std::int64_t Query::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Query::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Database::Close::operator()(sqlite3* connection) const {
  sqlite3_close_v2(connection);
}

void Database::Close::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

Database::Database(const std::string& path) {
  sqlite3* connection = nullptr;
  const int code =
      sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  connection_.reset(connection);
  checked(connection, code);
  // An operator's sqlite3 shell may hold a lock for a moment. What a longer one stops is tried again later.
  sqlite3_busy_timeout(connection, 200);
  // Closing must not fold the log into a file that has turned out to be damaged, or of a newer format.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

void Database::execute(const std::string& script) {
  checked(connection_.get(), sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr));
}

void Database::copy_to(Database& other) {
  sqlite3* target = other.connection_.get();
  sqlite3_backup* backup = sqlite3_backup_init(target, "main", connection_.get(), "main");
  if (backup == nullptr) checked(target, sqlite3_errcode(target));
  const int copied = sqlite3_backup_step(backup, -1);
  checked(target, sqlite3_backup_finish(backup));
  checked(target, copied);
}

sqlite3_stmt* Database::prepared(std::string_view sql) {
  if (const auto kept = statements_.find(sql); kept != statements_.end()) return kept->second.get();
  sqlite3_stmt* statement = nullptr;
  checked(connection_.get(), sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()),
                                                &statement, nullptr));
  statements_[std::string(sql)].reset(statement);
  return statement;
}

void Database::roll_back() {
  // It fails only if SQLite has rolled back already, as it does when the disk is full.
  sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace lacuna::pipeline
