#include "pipeline/cluster/merger.hpp"

#include <spdlog/spdlog.h>
#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

#include <algorithm>
#include <sstream>
#include <utility>

#include "pipeline/state/bounded_input.hpp"
#include "pipeline/state/packing.hpp"

namespace lacuna::pipeline {

// These layouts are part of the state's format.
template <class Archive>
void serialize(Archive& archive, EdgeState& edge) {
  archive(edge.last_bin, edge.awaited, edge.refusal, edge.partial_bin, edge.partial);
}

template <class Archive>
void serialize(Archive& archive, Merger::SavedProgress& progress) {
  archive(progress.stream_created, progress.position, progress.first_stamp, progress.last_closed,
          progress.deadlines, progress.edges);
}

namespace {

constexpr const char* progress_record = "cluster/progress";
constexpr const char* stamp_record = "cluster/stamp";
constexpr const char* shares_record = "cluster/shares";
constexpr Duration clock_tolerance = std::chrono::minutes(5);

template <class Thing>
std::string saved(const Thing& thing) {
  std::ostringstream stream;
  cereal::PortableBinaryOutputArchive archive(stream);
  archive(thing);
  return std::move(stream).str();
}

template <class Thing>
Thing loaded(Store& store, const char* name) {
  Thing thing;
  const auto record = store.record(name);
  try {
    bool is_little_endian = false;
    if (record) BoundedInput{*record}(is_little_endian, thing);
  } catch (const cereal::Exception& error) {
    spdlog::warn("the stored record {} makes no sense ({}), and is left out", name, error.what());
    return {};
  }
  return thing;
}

}  // namespace

Merger::Merger(MergerOptions options, Store& store) : options_(std::move(options)), store_(store) {
  store.recovering([&] {
    progress_ = loaded<SavedProgress>(store, progress_record);
    if (progress_.position > 0) last_stamp_ = loaded<std::optional<Timestamp>>(store, stamp_record);
    shares_ = loaded<EdgeShares>(store, shares_record);
    // A daemon that ran alone until now has a window, which the stream goes on from.
    if (const auto stored = store.bin_range(); stored && !progress_.last_closed)
      progress_.last_closed = stored->last;
  });
  for (const std::string& edge : options_.retired_edges) {
    progress_.edges.erase(edge);
    shares_.forget(edge);
  }
}

void Merger::follow(std::int64_t stream_created) {
  if (std::exchange(progress_.stream_created, stream_created) == stream_created) return;
  progress_.position = 0;
  last_stamp_.reset();
}

void Merger::take(std::uint64_t position, Timestamp stamp, std::string_view encoded) {
  if (has_passed(position, stamp)) {
    ++counts_.repeated;
    return;
  }
  pass(position, stamp);
  std::string sender;
  try {
    const EdgeMessage message = decode_message(encoded);
    if (options_.retired_edges.contains(message.edge))
      throw Error("the edge " + message.edge + " is retired");
    if (!progress_.edges.contains(message.edge) && progress_.edges.size() == most_edges)
      throw Error("there are too many edges");
    sender = message.edge;
    admit(message, stamp);
  } catch (const Error& error) {
    ++counts_.refused;
    std::string& last = sender.empty() ? last_complaint_ : progress_.edges[sender].refusal;
    if (std::exchange(last, error.what()) != error.what()) {
      spdlog::error("refusing {}: {}", sender.empty() ? "a message" : "the bins of the edge " + sender,
                    error.what());
    }
  }
  close_due(stamp);
}

void Merger::check(const EdgeMessage& message, Timestamp stamp) const {
  if (message.width != options_.grid.width) {
    throw Error(fmt::format("its window.bin is {}, and this analyser's is {}", format_duration(message.width),
                            format_duration(options_.grid.width)));
  }
  if (message.mapping != options_.mapping) {
    throw Error("its mapping differs from this analyser's; give both the same nodes and prefix file");
  }
  if (options_.grid.start_of(message.bin) > stamp + clock_tolerance)
    throw Error("its clock is ahead of the broker's");
}

// An edge publishes in order, and starts a bin again after any failure. So whatever is not the next stretch
// of a newer bin has been seen already, or is the tail of a bin whose head has left the stream.
void Merger::admit(const EdgeMessage& message, Timestamp stamp) {
  check(message, stamp);
  EdgeState& edge = progress_.edges[message.edge];
  edge.refusal.clear();
  if (message.bin != edge.partial_bin) edge.partial.clear();
  edge.partial_bin = message.bin;
  const std::size_t held = edge.partial.size();
  if (message.bin <= edge.last_bin || message.offset > held ||
      message.offset + message.bytes.size() <= held) {
    ++counts_.repeated;
    return;
  }
  edge.partial += message.bytes.substr(held - message.offset);
  if (edge.partial.size() >= message.total) take_bin(message, stamp, std::exchange(edge.partial, {}));
  ++counts_.taken;
}

void Merger::take_bin(const EdgeMessage& message, Timestamp stamp, std::string packed) {
  if (unpack_bin(packed).index != message.bin) throw Error("a message's head and body name different bins");
  EdgeState& edge = progress_.edges[message.edge];
  edge.last_bin = message.bin;
  edge.awaited = message.bin >= progress_.last_closed;
  if (!progress_.first_stamp) progress_.first_stamp = stamp;
  if (!progress_.last_closed || message.bin > *progress_.last_closed) {
    const Timestamp due = std::max(stamp, options_.grid.end_of(message.bin) + message.lateness);
    progress_.deadlines.try_emplace(message.bin, due + options_.patience);
  } else if (*progress_.last_closed - message.bin < options_.revisable / options_.grid.width) {
    to_revise_.insert(message.bin);
  } else {
    ++counts_.too_late;
    return;
  }
  merged_.changes.parts[{message.bin, message.edge}] = std::move(packed);
}

void Merger::close_due(Timestamp stamp) {
  // At first it is not known which edges there are.
  if (!progress_.first_stamp || stamp < *progress_.first_stamp + options_.patience) return;
  while (!progress_.deadlines.empty()) {
    const auto [bin, deadline] = *progress_.deadlines.begin();
    const auto is_behind = [bin = bin](const auto& entry) {
      const EdgeState& edge = entry.second;
      return edge.awaited && edge.refusal.empty() && edge.last_bin < bin;
    };
    if (stamp < deadline && std::ranges::any_of(progress_.edges, is_behind)) return;
    for (auto& entry : progress_.edges) entry.second.awaited &= !is_behind(entry);

    const EdgeBins parts = parts_of(bin);
    merged_.closed.push_back(shares_.merge(bin, parts));
    shares_.learn(bin, parts, bin - options_.memory / options_.grid.width);
    progress_.last_closed = bin;
    progress_.deadlines.erase(progress_.deadlines.begin());
  }
}

EdgeBins Merger::parts_of(BinIndex bin) {
  EdgeBins parts;
  std::map<std::string, std::string> stored;
  store_.recovering([&] { stored = store_.parts(bin); });
  for (const auto& [edge, packed] : stored) {
    try {
      if (is_cluster_name(edge)) parts[edge] = unpack_bin(packed);
    } catch (const DamageError& damage) {
      spdlog::warn("a stored bin of the edge {} is damaged ({}), and is left out", edge, damage.what());
    }
  }
  const Parts& fresh = merged_.changes.parts;
  for (auto part = fresh.lower_bound({bin, ""}); part != fresh.end() && part->first.first == bin; ++part) {
    parts[part->first.second] = unpack_bin(part->second);
  }
  return parts;
}

Merged Merger::take_merged() {
  for (const BinIndex bin : std::exchange(to_revise_, {}))
    merged_.revised.push_back(shares_.merge(bin, parts_of(bin)));
  Changes& changes = merged_.changes;
  changes.records[progress_record] = saved(progress_);
  changes.records[stamp_record] = saved(last_stamp_);
  if (!merged_.closed.empty()) {
    changes.records[shares_record] = saved(shares_);
    changes.oldest_part = merged_.closed.back().index - options_.revisable / options_.grid.width;
  }
  return std::exchange(merged_, {});
}

}  // namespace lacuna::pipeline
