// SQLite's handles, with RAII and exceptions.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/error.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace lacuna::pipeline {

// The disk is full, read-only or failing. What is stored may be sound.
class StorageError : public Error {
 public:
  using Error::Error;
};

// What is stored cannot be read back.
class DamageError : public StorageError {
 public:
  using StorageError::StorageError;
};

// Another program has the file.
class LockedError : public StorageError {
 public:
  using StorageError::StorageError;
};

struct Blob {
  std::string_view bytes;
};

// One use of a prepared statement.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}

  void bind(std::int64_t number);
  void bind(std::optional<std::int64_t> number);
  void bind(std::string_view text);
  void bind(Blob blob);
  // The other query's current row, from this column on.
  void bind_row(const Query& other, int first_column);

  // Moves to the next row; false when there is none.
  bool next();

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  std::string_view bytes(int column) const;  // valid until the next row

 private:
  struct Reset {
    void operator()(sqlite3_stmt* statement) const;
  };

  std::unique_ptr<sqlite3_stmt, Reset> statement_;
  int bound_ = 0;
};

// For one thread at a time.
class Database {
 public:
  // An empty path makes a temporary database, which vanishes with the process.
  explicit Database(const std::string& path);

  // Any number of statements, with no arguments and no results.
  void execute(const std::string& script);

  // `sql` is prepared once and kept, so values belong in the arguments. The arguments must outlive the query.
  template <class... Arguments>
  Query query(std::string_view sql, const Arguments&... arguments) {
    Query result(prepared(sql));
    (result.bind(arguments), ...);
    return result;
  }

  template <class... Arguments>
  void run(std::string_view sql, const Arguments&... arguments) {
    query(sql, arguments...).next();
  }

  // The first column of the first row, unless that is absent or null.
  template <class... Arguments>
  std::optional<std::int64_t> integer(std::string_view sql, const Arguments&... arguments) {
    Query rows = query(sql, arguments...);
    if (!rows.next() || rows.is_null(0)) return std::nullopt;
    return rows.integer(0);
  }

  // Keeps all that `work` does or, if it throws, none of it.
  template <class Work>
  void transact(const Work& work) {
    execute("BEGIN IMMEDIATE");
    try {
      work();
      execute("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

  // Replaces the other database's content with this one's.
  void copy_to(Database& other);

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3_stmt* prepared(std::string_view sql);
  void roll_back();

  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>, std::less<>> statements_;
};

}  // namespace lacuna::pipeline
