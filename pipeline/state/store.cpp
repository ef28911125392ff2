#include "pipeline/state/store.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <mutex>
#include <utility>

#include "pipeline/format/incident_json.hpp"
#include "pipeline/state/packing.hpp"

namespace lacuna::pipeline {
namespace {

std::int64_t number(BinIndex bin) {
  return static_cast<std::int64_t>(bin);
}

std::int64_t number(Timestamp time) {
  return time.time_since_epoch().count();
}

std::size_t bytes_of(const BinReport& report) {
  std::size_t bytes = sizeof(report);
  for (const MeasureReport& measure : report.measures)
    bytes += sizeof(measure) + measure.readings.size() * sizeof(Reading);
  return bytes;
}

// SQLite takes no value over a gigabyte, which a large model exceeds. So a record is a run of rows, named
// "NAME", "NAME #1" and so on, each compressed by itself.
constexpr std::size_t piece_bytes = std::size_t{16} << 20U;

std::string piece_name(const std::string& record, std::size_t piece) {
  return piece == 0 ? record : fmt::format("{} #{}", record, piece);
}

std::vector<std::string> compressed_pieces(std::string_view bytes) {
  std::vector<std::string> pieces;
  for (std::size_t at = 0; at == 0 || at < bytes.size(); at += piece_bytes)
    pieces.push_back(compress(bytes.substr(at, piece_bytes)));
  return pieces;
}

// Long reads let others use the store after this many bins or incidents.
constexpr std::size_t slice_rows = 256;

}  // namespace

void Store::unless_damaged(std::string_view kind, const std::string& name,
                           const std::function<void()>& decode) {
  try {
    decode();
  } catch (const DamageError& damage) {
    if (!damaged_values_.insert(fmt::format("{} {}", kind, name)).second) return;
    ++health_.damaged_values;
    spdlog::warn("the stored {} {} is damaged ({}), and is left out", kind, name, damage.what());
  }
}

bool Store::commit(Changes changes) {
  std::vector<std::pair<BinIndex, std::string>> packed;
  packed.reserve(changes.bins.size());
  for (const auto& bin : changes.bins) packed.emplace_back(bin->index, pack_stored(*bin));
  std::map<std::string, std::vector<std::string>> records;
  for (auto& [name, bytes] : changes.records) records[name] = compressed_pieces(std::exchange(bytes, {}));

  std::unique_lock lock(mutex_);
  for (auto& bin : packed) unsaved_.bytes += unsaved_.bins.emplace_back(std::move(bin)).second.size();
  for (auto& report : changes.reports)
    unsaved_.bytes += bytes_of(*unsaved_.reports.emplace_back(std::move(report)));
  for (Incident& incident : changes.incidents) unsaved_.incidents[incident.id] = std::move(incident);
  for (auto& [name, pieces] : records) unsaved_.records[name] = std::move(pieces);
  if (changes.oldest_needed) unsaved_.oldest_needed = changes.oldest_needed;
  for (const auto& [key, bytes] : changes.parts) unsaved_.bytes += bytes.size();
  unsaved_.parts.merge(changes.parts);
  unsaved_.oldest_part = std::max(unsaved_.oldest_part, changes.oldest_part);
  unsaved_.oldest_spooled = std::max(unsaved_.oldest_spooled, changes.oldest_spooled);
  unsaved_.oldest_open = std::max(unsaved_.oldest_open, changes.oldest_open);
  unsaved_.drop_expired_parts();
  try {
    database_->transact([this] { write_unsaved(); });
    if (health_.failing.exchange(false)) spdlog::info("the state is being saved again");
    unsaved_ = {};
    health_.unsaved_bins = 0;
    measure_file();
    return true;
  } catch (const DamageError& damage) {
    note_failure(damage);
    lock.unlock();
    reopen_damaged(damage.what());
  } catch (const StorageError& error) {
    note_failure(error);
  }
  return false;
}

void Store::commit_in_pieces(const std::string& name, std::string_view bytes, Changes then) {
  std::size_t piece = 0;
  for (; bytes.size() > piece_bytes; bytes.remove_prefix(piece_bytes)) {
    if (!commit({.records = {{piece_name(name, piece++), std::string(bytes.substr(0, piece_bytes))}}}))
      return;
  }
  then.records[piece_name(name, piece)] = bytes;
  commit(std::move(then));
}

void Store::Unsaved::drop_expired_parts() {
  std::erase_if(parts, [this](const auto& part) {
    const auto& [bin, name] = part.first;
    const auto oldest_of_edge = name == spool_part ? oldest_spooled : oldest_part;
    const bool is_expired = bin < (name.starts_with(journal_prefix) ? oldest_open : oldest_of_edge);
    if (is_expired) bytes -= part.second.size();
    return is_expired;
  });
}

void Store::write_unsaved() {
  if (unsaved_.oldest_part)
    database_->run("DELETE FROM parts WHERE bin < ? AND name NOT GLOB '.*'", number(*unsaved_.oldest_part));
  for (const auto& [prefix, oldest] :
       {std::pair(spool_part, unsaved_.oldest_spooled), std::pair(journal_prefix, unsaved_.oldest_open)}) {
    if (oldest)
      database_->run("DELETE FROM parts WHERE bin < ? AND name GLOB ? || '*'", number(*oldest),
                     std::string_view(prefix));
  }
  for (const auto& [key, bytes] : unsaved_.parts) {
    database_->run("REPLACE INTO parts VALUES (?, ?, ?)", number(key.first), std::string_view(key.second),
                   Blob{bytes});
  }
  if (unsaved_.oldest_needed)
    database_->run("DELETE FROM bins WHERE bin < ?", number(*unsaved_.oldest_needed));
  for (const auto& [bin, packed] : unsaved_.bins)
    database_->run("REPLACE INTO bins VALUES (?, ?)", number(bin), Blob{packed});
  for (const auto& [name, pieces] : unsaved_.records) {
    database_->run("DELETE FROM records WHERE name > ?1 || ' #' AND name < ?1 || ' $'",
                   std::string_view(name));
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
      database_->run("REPLACE INTO records VALUES (?, ?)", std::string_view(piece_name(name, piece)),
                     Blob{pieces[piece]});
    }
  }
  for (const auto& [id, incident] : unsaved_.incidents) {
    const auto end = incident.end ? std::optional(number(*incident.end)) : std::nullopt;
    database_->run("REPLACE INTO incidents VALUES (?, ?, ?, ?)", static_cast<std::int64_t>(id),
                   number(incident.start), end, std::string_view(to_json(incident)));
  }
  for (const auto& report : unsaved_.reports) write_readings(*database_, *report);
  if (!unsaved_.reports.empty()) expire(unsaved_.reports.back()->bin);
}

// By the data's time and not the clock's, so that a clock that jumps ahead erases nothing.
void Store::expire(BinIndex newest) {
  const std::int64_t last_expired = number(newest) - options_.history / grid_.width;
  if (const auto oldest =
          database_->integer("SELECT bin FROM reports WHERE bin <= ? ORDER BY bin LIMIT 1", last_expired))
    keep_evidence({BinIndex{*oldest}, BinIndex{last_expired}});
  database_->run("DELETE FROM reports WHERE bin <= ?", last_expired);
  database_->run("DELETE FROM readings WHERE bin <= ?", last_expired);
  // The newest incident stays, since the next one's number follows from it.
  const std::int64_t oldest_end = number(grid_.start_of(newest) - options_.incident_history);
  database_->run(
      "DELETE FROM records WHERE name IN (SELECT 'evidence/' || id FROM incidents WHERE end_ms < ?)",
      oldest_end);
  database_->run("DELETE FROM incidents WHERE end_ms < ? AND id < (SELECT max(id) FROM incidents)",
                 oldest_end);
}

// Readings only feed plots, so they are given up before any bin is.
void Store::note_failure(const StorageError& error) {
  ++health_.failures;
  if (!health_.failing.exchange(true))
    spdlog::error("cannot save the state: {}; holding it in memory", error.what());
  for (; unsaved_.bytes > options_.max_unsaved_bytes && !unsaved_.reports.empty();
       unsaved_.reports.pop_front()) {
    unsaved_.bytes -= bytes_of(*unsaved_.reports.front());
  }
  for (; unsaved_.bytes > options_.max_unsaved_bytes && !unsaved_.parts.empty();
       unsaved_.parts.erase(unsaved_.parts.begin()))
    unsaved_.bytes -= unsaved_.parts.begin()->second.size();
  for (; unsaved_.bytes > options_.max_unsaved_bytes && !unsaved_.bins.empty(); unsaved_.bins.pop_front()) {
    unsaved_.bytes -= unsaved_.bins.front().second.size();
    ++health_.lost_bins;
  }
  health_.unsaved_bins = unsaved_.bins.size();
}

void Store::measure_file() {
  health_.file_bytes =
      database_->integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
          .value_or(0);
}

std::optional<std::string> Store::record(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  std::string bytes;
  for (std::size_t piece = 0;; ++piece) {
    const std::string row_name = piece_name(name, piece);
    Query rows = database_->query("SELECT packed FROM records WHERE name = ?", std::string_view(row_name));
    if (!rows.next()) return piece == 0 ? std::nullopt : std::optional(std::move(bytes));
    std::optional<std::string> more;
    unless_damaged("record", name, [&] { more = decompress(rows.bytes(0)); });
    if (!more) return std::nullopt;
    bytes += *more;
  }
}

std::optional<BinRange> Store::range_of(std::string_view sql) {
  const std::scoped_lock lock(mutex_);
  Query ends = database_->query(sql);
  if (!ends.next() || ends.is_null(0)) return std::nullopt;
  return BinRange{BinIndex{ends.integer(0)}, BinIndex{ends.integer(1)}};
}

std::optional<BinRange> Store::bin_range() {
  return range_of("SELECT (SELECT min(bin) FROM bins), (SELECT max(bin) FROM bins)");
}

std::optional<BinRange> Store::reading_range() {
  return range_of("SELECT (SELECT min(bin) FROM reports), (SELECT max(bin) FROM reports)");
}

std::vector<ClosedBin> Store::bins(BinRange range, std::size_t limit) {
  const std::scoped_lock lock(mutex_);
  std::vector<ClosedBin> bins;
  Query rows = database_->query("SELECT bin, packed FROM bins WHERE bin BETWEEN ? AND ? ORDER BY bin",
                                number(range.first), number(range.last));
  while (bins.size() < limit && rows.next()) {
    unless_damaged("bin", std::to_string(rows.integer(0)), [&] {
      ClosedBin bin = unpack_stored_bin(rows.bytes(1));
      if (number(bin.index) != rows.integer(0)) throw DamageError("it holds another bin");
      if (!bins.empty() && *bins.back().nodes == *bin.nodes) bin.nodes = bins.back().nodes;
      bins.push_back(std::move(bin));
    });
  }
  return bins;
}

std::optional<BinReport> Store::readings(BinIndex bin) {
  const std::scoped_lock lock(mutex_);
  std::optional<BinReport> report;
  unless_damaged("history of bin", std::to_string(number(bin)),
                 [&] { report = read_readings(*database_, bin); });
  return report;
}

std::optional<BinIndex> Store::reading_after(BinRange range, std::size_t count) {
  const std::scoped_lock lock(mutex_);
  const auto bin =
      database_->integer("SELECT bin FROM reports WHERE bin BETWEEN ? AND ? ORDER BY bin LIMIT 1 OFFSET ?",
                         number(range.first), number(range.last), static_cast<std::int64_t>(count));
  return bin ? std::optional(BinIndex{*bin}) : std::nullopt;
}

std::vector<SeriesPoint> Store::series(const SeriesName& name, BinRange range) {
  const auto in_slices = [this](BinRange whole, std::size_t bins, const auto& read) {
    for (std::optional<BinIndex> next = reading_after(whole, 0); next;) {
      const BinIndex first = *next;
      next = reading_after({first, whole.last}, bins);
      read(BinRange{first, next ? *next - 1 : whole.last});
    }
  };
  std::vector<SeriesPoint> points;
  const auto append = [&](BinRange slice) {
    std::ranges::copy(read_series(*database_, name, slice), std::back_inserter(points));
  };
  in_slices(range, slice_rows, [&](BinRange slice) {
    try {
      const std::scoped_lock lock(mutex_);
      append(slice);
    } catch (const DamageError&) {
      in_slices(slice, 1, [&](BinRange one) {
        const std::scoped_lock lock(mutex_);
        unless_damaged("history of bin", std::to_string(number(one.first)), [&] { append(one); });
      });
    }
  });
  return points;
}

// The row has an id, and then the JSON.
std::optional<Incident> Store::stored_incident(const Query& row) {
  std::optional<Incident> incident;
  unless_damaged("incident", std::to_string(row.integer(0)), [&] {
    try {
      incident = incident_from_json(row.bytes(1));
    } catch (const Error& error) {
      throw DamageError(error.what());
    }
  });
  return incident;
}

std::vector<Incident> Store::incidents(const IncidentFilter& filter) {
  std::vector<Incident> found;
  std::set<std::uint64_t> unsaved;
  const auto matches = [&](const Incident& incident) { return !filter.matches || filter.matches(incident); };
  std::unique_lock lock(mutex_);
  for (const auto& [id, incident] : unsaved_.incidents) {
    unsaved.insert(id);
    const bool ends_in_time = !incident.end || (!filter.only_open && *incident.end > filter.from);
    if (ends_in_time && incident.start <= filter.to && matches(incident)) found.push_back(incident);
  }
  lock.unlock();
  std::int64_t below = std::numeric_limits<std::int64_t>::max();
  for (std::size_t taken = 0, read = slice_rows; read == slice_rows;) {
    const std::scoped_lock for_slice(mutex_);
    Query rows = database_->query(
        "SELECT id, json FROM incidents WHERE id < ? AND (end_ms IS NULL OR end_ms > ?) AND start_ms <= ? "
        "ORDER BY id DESC",
        below, number(filter.only_open ? Timestamp::max() : filter.from), number(filter.to));
    for (read = 0; read < slice_rows && taken < filter.limit && rows.next(); ++read) {
      below = rows.integer(0);
      if (auto incident = unsaved.contains(below) ? std::nullopt : stored_incident(rows);
          incident && matches(*incident)) {
        found.push_back(std::move(*incident));
        ++taken;
      }
    }
  }
  std::ranges::sort(found, {}, &Incident::id);
  found.erase(found.begin(), found.end() - static_cast<std::ptrdiff_t>(std::min(filter.limit, found.size())));
  return found;
}

std::optional<Incident> Store::incident(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  if (const auto unsaved = unsaved_.incidents.find(id); unsaved != unsaved_.incidents.end())
    return unsaved->second;
  Query rows = database_->query("SELECT id, json FROM incidents WHERE id = ?", static_cast<std::int64_t>(id));
  return rows.next() ? stored_incident(rows) : std::nullopt;
}

std::optional<std::string> Store::part(const PartKey& key) {
  const std::scoped_lock lock(mutex_);
  if (const auto unsaved = unsaved_.parts.find(key); unsaved != unsaved_.parts.end()) return unsaved->second;
  Query rows = database_->query("SELECT bytes FROM parts WHERE bin = ? AND name = ?", number(key.first),
                                std::string_view(key.second));
  return rows.next() ? std::optional<std::string>(rows.bytes(0)) : std::nullopt;
}

std::map<std::string, std::string> Store::parts(BinIndex bin) {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, std::string> parts;
  Query rows = database_->query("SELECT name, bytes FROM parts WHERE bin = ?", number(bin));
  while (rows.next()) parts.emplace(rows.bytes(0), rows.bytes(1));
  for (auto part = unsaved_.parts.lower_bound({bin, ""});
       part != unsaved_.parts.end() && part->first.first == bin; ++part) {
    parts[part->first.second] = part->second;
  }
  return parts;
}

std::map<PartKey, std::size_t> Store::part_sizes(std::string_view prefix) {
  const std::scoped_lock lock(mutex_);
  std::map<PartKey, std::size_t> sizes;
  Query rows =
      database_->query("SELECT bin, name, length(bytes) FROM parts WHERE name GLOB ? || '*'", prefix);
  while (rows.next()) sizes.emplace(PartKey(BinIndex{rows.integer(0)}, rows.bytes(1)), rows.integer(2));
  return sizes;
}

}  // namespace lacuna::pipeline
