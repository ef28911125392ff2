#include "daemon/inputs/journal.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/measure_registry.hpp"
#include "pipeline/state/packing.hpp"

namespace lacuna::daemon {
namespace {

constexpr std::size_t most_journal_bytes = std::size_t{1} << 30U;

constexpr std::string_view trace_kind = "trace ";
constexpr std::string_view flow_log_kind = "flows";
constexpr std::string_view counted_kind = "counted";

std::uint64_t number_of(const pipeline::PartKey& key) {
  return std::strtoull(key.second.c_str() + std::string_view(pipeline::journal_prefix).size(), nullptr, 10);
}

std::string_view kind_of(const pipeline::PartKey& key) {
  return std::string_view(key.second).substr(key.second.find(' ') + 1);
}

}  // namespace

Journal::Journal(pipeline::Store& store) : store_(store) {
  store.recovering([this] { sizes_ = store_.part_sizes(pipeline::journal_prefix); });
  for (const auto& [key, bytes] : sizes_) {
    bytes_ += bytes;
    next_number_ = std::max(next_number_, number_of(key) + 1);
  }
}

bool Journal::is_full() const {
  return bytes_ >= most_journal_bytes;
}

void Journal::add_trace(BinIndex last, Measure measure, std::string compressed, pipeline::Changes& changes) {
  add(last, std::string(trace_kind) + stored_form(measure), std::move(compressed), changes);
}

void Journal::add_flow_log(BinIndex last, std::string compressed, pipeline::Changes& changes) {
  add(last, flow_log_kind, std::move(compressed), changes);
}

void Journal::add_counted(const ClosedBin& bin, pipeline::Changes& changes) {
  add(bin.index, counted_kind, pipeline::pack(bin), changes);
}

void Journal::add(BinIndex last, std::string_view kind, std::string frame, pipeline::Changes& changes) {
  const pipeline::PartKey key(last, fmt::format("{}{} {}", pipeline::journal_prefix, next_number_++, kind));
  bytes_ += sizes_[key] = frame.size();
  changes.parts[key] = std::move(frame);
}

void Journal::close_through(BinIndex last, pipeline::Changes& changes) {
  for (; !sizes_.empty() && sizes_.begin()->first.first <= last; sizes_.erase(sizes_.begin())) {
    bytes_ -= sizes_.begin()->second;
    changes.oldest_open = last + 1;
  }
}

void Journal::replay(const Readers& readers) const {
  std::vector<pipeline::PartKey> keys;
  std::uint64_t last_counted = 0;
  for (const auto& [key, bytes] : sizes_) {
    keys.push_back(key);
    if (kind_of(key) == counted_kind) last_counted = std::max(last_counted, number_of(key));
  }
  std::ranges::sort(keys, {}, number_of);
  for (const pipeline::PartKey& key : keys) {
    try {
      const std::string frame = store_.part(key).value_or("");
      const std::string_view kind = kind_of(key);
      if (kind == counted_kind) {
        readers.counted(pipeline::unpack_bin(frame));
      } else if (kind == flow_log_kind) {
        if (number_of(key) >= last_counted) readers.flow_log(pipeline::decompress(frame));
      } else {
        const auto measure =
            kind.starts_with(trace_kind) ? measure_stored_as(kind.substr(trace_kind.size())) : std::nullopt;
        if (!measure) throw Error("it is of an unknown kind");
        readers.trace(pipeline::decompress(frame), *measure);
      }
    } catch (const Error& error) {
      spdlog::warn("some of what the open bins held before the restart is left out: {}", error.what());
    }
  }
}

}  // namespace lacuna::daemon
