#include "pipeline/state/salvage.hpp"

#include <fmt/format.h>

#include <deque>
#include <limits>
#include <numeric>
#include <vector>

namespace lacuna::pipeline {
namespace {

// A stretch that lies wholly on damaged pages could be halved almost for ever.
constexpr int most_stretches = 4096;

// Row ids, with both ends included.
struct Stretch {
  std::int64_t first = std::numeric_limits<std::int64_t>::min();
  std::int64_t last = std::numeric_limits<std::int64_t>::max();
};

// A scan ends at the first damaged page, so a table is read from both ends. What is left between is halved,
// and each half is read in the same way, since there may be sound pages between two damaged ones.
class TableSalvage {
 public:
  TableSalvage(Database& damaged, Database& target, std::string table)
      : damaged_(damaged), target_(target), table_(std::move(table)) {
    const auto columns =
        target.integer("SELECT count(*) FROM pragma_table_info(?)", std::string_view(table_));
    insert_ = fmt::format("INSERT OR IGNORE INTO {} VALUES ({})", table_,
                          fmt::join(std::vector(columns.value_or(0), '?'), ", "));
  }

  std::uint64_t run() {
    std::deque<Stretch> unread{Stretch()};
    for (int tried = 0; tried < most_stretches && !unread.empty(); ++tried, unread.pop_front()) {
      Stretch stretch = unread.front();
      if (copy(stretch, true) || copy(stretch, false) || stretch.first == stretch.last) continue;
      const std::int64_t middle = std::midpoint(stretch.first, stretch.last);
      unread.push_back({stretch.first, middle});
      unread.push_back({middle + 1, stretch.last});
    }
    return rows_;
  }

 private:
  // Takes the rows that it copies off one end of the stretch. False if it met damage before the other end.
  bool copy(Stretch& stretch, bool ascending) {
    const std::string select =
        fmt::format("SELECT rowid, * FROM {} WHERE rowid BETWEEN ? AND ? ORDER BY rowid {}", table_,
                    ascending ? "ASC" : "DESC");
    std::int64_t& near = ascending ? stretch.first : stretch.last;
    const std::int64_t far = ascending ? stretch.last : stretch.first;
    for (std::optional<Query> rows;;) {
      try {
        if (!rows) rows = damaged_.query(select, stretch.first, stretch.last);
        if (!rows->next()) return true;
      } catch (const StorageError&) {
        return false;
      }
      const std::int64_t id = rows->integer(0);
      if (id < stretch.first || id > stretch.last) continue;  // a row out of order has a damaged id
      Query insert = target_.query(insert_);
      insert.bind_row(*rows, 1);
      insert.next();
      ++rows_;
      if (id == far) return true;
      near = id + (ascending ? 1 : -1);
    }
  }

  Database& damaged_;
  Database& target_;
  std::string table_;
  std::string insert_;
  std::uint64_t rows_ = 0;
};

}  // namespace

std::uint64_t salvage_rows(Database& damaged, Database& target) {
  std::vector<std::string> tables;
  for (Query names = target.query("SELECT name FROM sqlite_schema WHERE type = 'table'"); names.next();)
    tables.emplace_back(names.bytes(0));
  std::uint64_t rows = 0;
  target.transact([&] {
    for (const std::string& table : tables) rows += TableSalvage(damaged, target, table).run();
  });
  return rows;
}

}  // namespace lacuna::pipeline
