// The totals of the bins that are still open, by feed and pair.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ingest/flows/health.hpp"
#include "ingest/flows/reception.hpp"
#include "ingest/flows/talkers.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::flows {

// A flow that counts, and where.
struct CountedFlow {
  const wire::Flow* flow = nullptr;
  Volume volume;
  Pair pair;
  float priority = 0;  // as a talker
  // For a flow observed on its way out, the edge interface by which it came in. Such flows are kept apart
  // until the bin closes, since that interface may yet report them itself. Otherwise 0.
  std::uint32_t unconfirmed_input = 0;
};

// Whether an exporter's interface reports, for this bin, what comes in by it.
using ReportsIngress = std::function<bool(wire::Address exporter, std::uint32_t interface)>;

class OpenBins {
 public:
  // Everything that it is given is entered in `counts`, apart from `received`.
  OpenBins(const Timing& timing, std::size_t entry_limit, ByteCounts& counts);
  ~OpenBins();

  // Spreads each flow evenly over its time. What lies before the first open bin is late. Returns the number
  // of flows that were late, wholly or in part. The entries must last until settle(), which is to be called
  // before anything else is.
  std::size_t add(const wire::FeedKey& feed, std::span<const CountedFlow> entries, Timestamp arrival,
                  BinIndex first_open);
  void settle();

  // It applies to the bins that open from now on. It may be null.
  void protect(std::shared_ptr<const Protection> protection);

  // For a feed's first announcement of a sampling rate. Returns the bytes that it adds.
  double rescale(const wire::FeedKey& feed, double rate);

  // For a new mapping: `nodes` gives the new id of each old one. The samples so far are dropped.
  void renumber(std::span<const NodeId> nodes);

  // The first bin that holds anything, from `bin` on.
  std::optional<BinIndex> first_from(BinIndex bin) const;
  std::optional<BinIndex> last_before(BinIndex bin) const;
  bool holds(BinIndex bin, const wire::FeedKey& feed) const;
  double bytes() const;
  bool is_crowded() const;  // past half of the limit

  // Both give tallies only, for the feeds that have any, in the order of their keys. A feed whose flows did
  // not all fit has `heard` below 1.
  SealedBin peek(BinIndex bin, const ReportsIngress& reports_ingress) const;
  SealedBin close(BinIndex bin, const ReportsIngress& reports_ingress);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::flows
