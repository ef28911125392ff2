#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/bin.hpp"
#include "core/incident.hpp"
#include "pipeline/state/database.hpp"
#include "pipeline/state/fair_mutex.hpp"
#include "pipeline/state/history.hpp"
#include "pipeline/state/options.hpp"
#include "pipeline/state/state_file.hpp"

namespace lacuna::pipeline {

// Can be read at any time, without waiting for the store.
struct StoreHealth {
  std::atomic<bool> durable = false;  // what is committed outlives the process
  std::atomic<bool> failing = false;  // the last commit failed
  std::atomic<std::uint64_t> failures = 0;
  std::atomic<std::uint64_t> unsaved_bins = 0;
  std::atomic<std::uint64_t> lost_bins = 0;  // given up at the limit
  std::atomic<std::uint64_t> files_set_aside = 0;
  std::atomic<std::uint64_t> damaged_values = 0;
  std::atomic<std::uint64_t> file_bytes = 0;
};

struct IncidentFilter {
  Timestamp from = Timestamp::min();  // those that overlap this span
  Timestamp to = Timestamp::max();
  bool only_open = false;
  std::size_t limit = SIZE_MAX;                  // the newest are kept
  std::function<bool(const Incident&)> matches;  // if set
};

// There are three kinds of part. An edge's spool has the first name below, and the names in the journal of
// open bins begin with the second. An analyser's parts have their edges' names, which have no dot. Each kind
// expires by itself, so a directory that changes its role keeps them all.
inline constexpr const char* spool_part = ".spool";
inline constexpr const char* journal_prefix = ".journal/";

using PartKey = std::pair<BinIndex, std::string>;
using Parts = std::map<PartKey, std::string>;

// What one transaction is to save.
struct Changes {
  std::vector<std::shared_ptr<const ClosedBin>> bins;
  std::vector<std::shared_ptr<const BinReport>> reports;
  std::vector<Incident> incidents;
  std::map<std::string, std::string> records;
  std::optional<BinIndex> oldest_needed;  // bins before it may go
  Parts parts;
  std::optional<BinIndex> oldest_part;     // and edges' parts before this
  std::optional<BinIndex> oldest_spooled;  // and the spool's before this
  std::optional<BinIndex> oldest_open;     // and the journal's before this
};

// All that Lacuna keeps. A disk that refuses a write stops nothing: the changes wait in memory, up to a
// limit, and go with a later commit. Any thread may call it.
class Store {
 public:
  // A damaged file is replaced by what can be read of it, and a directory that cannot be written gives way to
  // a temporary copy. After a change of grid a copy is kept, and bins and readings begin anew. Throws Error
  // if the format is newer than ours, or another process has the directory.
  Store(StateOptions options, BinGrid grid);
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  BinGrid grid() const { return grid_; }
  const StoreHealth& health() const { return health_; }

  // If it is on a temporary copy and the directory can be written by now, moves there.
  void return_to_directory();

  // Saves these and any that were left over, all or none. False if the disk refused.
  bool commit(Changes changes);

  // Saves a long record over several transactions, so that other commits get in between, and `then` with its
  // last piece. It stops where the disk refuses, and the record is then incomplete.
  void commit_in_pieces(const std::string& name, std::string_view bytes, Changes then);

  // Runs `read`. If that meets a damaged page, replaces the file and runs it again.
  void recovering(const std::function<void()>& read);

  // These read what has been saved, and throw DamageError at a damaged page. A value that is damaged in
  // itself is logged, and counts as absent.
  std::optional<std::string> record(const std::string& name);
  std::optional<BinRange> bin_range();
  std::vector<ClosedBin> bins(BinRange range, std::size_t limit = SIZE_MAX);
  std::optional<BinRange> reading_range();
  std::optional<BinReport> readings(BinIndex bin);
  std::vector<SeriesPoint> series(const SeriesName& name, BinRange range);
  // Of the bins in the range that have readings, the one that follows the first `count`.
  std::optional<BinIndex> reading_after(BinRange range, std::size_t count);

  // These see unsaved incidents too. Ascending by id.
  std::vector<Incident> incidents(const IncidentFilter& filter);
  std::optional<Incident> incident(std::uint64_t id);

  // The series of an incident's scope from a little before it to a little after, as JSON. It outlasts the
  // readings, and is kept for as long as the incident is.
  std::string evidence(const Incident& incident);

  // One part, and one bin's parts by name, unsaved ones too.
  std::optional<std::string> part(const PartKey& key);
  std::map<std::string, std::string> parts(BinIndex bin);
  // The lengths of the saved parts whose names begin so.
  std::map<PartKey, std::size_t> part_sizes(std::string_view prefix);

 private:
  struct Unsaved {
    std::deque<std::pair<BinIndex, std::string>> bins;  // packed
    std::deque<std::shared_ptr<const BinReport>> reports;
    std::map<std::uint64_t, Incident> incidents;
    std::map<std::string, std::vector<std::string>> records;  // in compressed pieces
    std::optional<BinIndex> oldest_needed;
    Parts parts;
    std::optional<BinIndex> oldest_part;
    std::optional<BinIndex> oldest_spooled;
    std::optional<BinIndex> oldest_open;
    std::size_t bytes = 0;  // of the bins, the reports and the parts

    void drop_expired_parts();
  };

  void open();
  Database open_file(const std::filesystem::path& directory);
  void use(Database database, bool durable);
  void adopt_grid();
  void reopen_damaged(std::string_view cause);
  void unless_damaged(std::string_view kind, const std::string& name, const std::function<void()>& decode);
  std::optional<Incident> stored_incident(const Query& row);
  void write_unsaved();
  void expire(BinIndex newest);
  std::int64_t evidence_margin() const;
  BinRange evidence_range(const Incident& incident) const;
  void keep_evidence(BinRange expiring);
  void note_failure(const StorageError& error);
  void measure_file();
  std::optional<BinRange> range_of(std::string_view sql);

  StateOptions options_;
  BinGrid grid_;
  StoreHealth health_;
  FairMutex mutex_;  // a long read takes it for one slice at a time
  std::optional<StateFile> file_;
  std::unique_ptr<Database> database_;
  bool is_copy_of_file_ = false;  // a temporary database has all that the file has
  std::set<std::string> damaged_values_;
  Unsaved unsaved_;
};

}  // namespace lacuna::pipeline
