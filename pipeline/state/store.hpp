#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/bin.hpp"
#include "core/incident.hpp"
#include "pipeline/state/database.hpp"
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
  std::atomic<std::uint64_t> file_bytes = 0;
};

struct IncidentFilter {
  Timestamp from = Timestamp::min();  // those that overlap this span
  Timestamp to = Timestamp::max();
  bool only_open = false;
  std::size_t limit = SIZE_MAX;  // the newest are kept
};

// The name of the parts that an edge has yet to publish. An analyser's parts have their edges' names, and no
// edge has this one. Each kind expires by itself, so a directory that changes its role keeps both.
inline constexpr const char* spool_part = ".spool";

// By bin and name.
using Parts = std::map<std::pair<BinIndex, std::string>, std::string>;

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
};

// All that Lacuna keeps. A disk that refuses a write stops nothing: the changes wait in memory, up to a
// limit, and go with a later commit. Any thread may call it.
class Store {
 public:
  // A damaged file is set aside, and a directory that cannot be written gives way to a temporary copy. After
  // a change of grid a copy is kept, and bins and readings begin anew. Throws Error if the format is newer
  // than ours, or another process has the directory.
  Store(StateOptions options, BinGrid grid);
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  BinGrid grid() const { return grid_; }
  const StoreHealth& health() const { return health_; }

  // Saves these and any that were left over, all or none. False if the disk refused.
  bool commit(Changes changes);

  // Saves a long record over several transactions, so that other commits get in between, and `then` with its
  // last piece. It stops where the disk refuses, and the record is then incomplete.
  void commit_in_pieces(const std::string& name, std::string_view bytes, Changes then);

  // Runs `read`. If that meets damage, sets the file aside and runs it again on an empty one.
  void recovering(const std::function<void()>& read);

  // These read what has been saved, and throw DamageError if it cannot be read back.
  std::optional<std::string> record(const std::string& name);
  std::optional<BinRange> bin_range();
  std::vector<ClosedBin> bins(BinRange range, std::size_t limit = SIZE_MAX);
  std::optional<BinRange> reading_range();
  std::optional<BinReport> readings(BinIndex bin);
  std::vector<SeriesPoint> series(const SeriesName& name, BinRange range);

  // These see unsaved incidents too. Ascending by id.
  std::vector<Incident> incidents(const IncidentFilter& filter);
  std::optional<Incident> incident(std::uint64_t id);

  // One bin's parts by name, unsaved ones too; and the lengths of the saved parts of one name.
  std::map<std::string, std::string> parts(BinIndex bin);
  std::map<BinIndex, std::size_t> part_sizes(const std::string& name);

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
    std::size_t bytes = 0;  // of the bins, the reports and the parts
  };

  void open();
  void adopt_grid();
  void start_afresh(std::string_view cause);
  void replace_damaged(std::string_view cause);
  void write_unsaved();
  void drop_oldest_part();
  void expire(BinIndex newest);
  void note_failure(const StorageError& error);
  void measure_file();
  std::optional<BinRange> range_of(std::string_view sql);

  StateOptions options_;
  BinGrid grid_;
  StoreHealth health_;
  std::mutex mutex_;
  std::optional<StateFile> file_;
  std::unique_ptr<Database> database_;
  Unsaved unsaved_;
};

}  // namespace lacuna::pipeline
