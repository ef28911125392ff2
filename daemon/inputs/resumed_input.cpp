#include "daemon/inputs/resumed_input.hpp"

#include <algorithm>

#include "pipeline/cluster/edge_shares.hpp"

namespace lacuna::daemon {
namespace {

ClosedBin sum_of(std::vector<ClosedBin> shares) {
  if (shares.size() == 1) return std::move(shares.front());
  const BinIndex index = shares.front().index;
  pipeline::EdgeBins parts;
  for (ClosedBin& share : shares) parts.emplace(std::to_string(parts.size()), std::move(share));
  return pipeline::EdgeShares().merge(index, parts);
}

}  // namespace

// The earlier bins close on time even if nothing is heard any more.
ingest::Watermark ResumedInput::watermark(Timestamp now) {
  const ingest::Watermark own = input_.watermark(now);
  if (earlier_.empty() || !std::holds_alternative<ingest::Idle>(own)) return own;
  return ingest::Backfill{.now = now, .newest = now};
}

std::optional<BinIndex> ResumedInput::last_held_before(BinIndex limit) {
  const auto next = earlier_.lower_bound(limit);
  const auto earlier = next == earlier_.begin() ? std::nullopt : std::optional(std::prev(next)->first);
  return std::max(earlier, input_.last_held_before(limit));
}

std::vector<ClosedBin> ResumedInput::close_through(BinIndex last) {
  Shares due;
  while (!earlier_.empty() && earlier_.begin()->first <= last) due.insert(earlier_.extract(earlier_.begin()));
  for (ClosedBin& bin : input_.close_through(last)) due[bin.index].push_back(std::move(bin));
  std::vector<ClosedBin> closed;
  closed.reserve(due.size());
  for (auto& [index, shares] : due) closed.push_back(sum_of(std::move(shares)));
  return closed;
}

}  // namespace lacuna::daemon
