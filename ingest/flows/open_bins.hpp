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

// The flows of one datagram that count.
struct CountedBatch {
  wire::FeedKey feed;
  Timestamp arrival;
  BinIndex first_open{};
  std::span<CountedFlow> entries;
  // Of those, what turned out to lie before the first open bin. A flow may do so in part.
  std::size_t late_flows = 0;
  double late_bytes = 0;
};

class OpenBins {
 public:
  // What one thread remembers of one OpenBins, so that it seldom needs a lock.
  class Cache {
   public:
    Cache();
    ~Cache();

   private:
    friend OpenBins;
    struct State;
    std::unique_ptr<State> state_;
  };

  // The bytes of the bins that close are entered in `counts`.
  OpenBins(const Timing& timing, std::size_t entry_limit, ByteCounts& counts);
  ~OpenBins();

  // Spreads each flow evenly over its time, and returns the bytes for which there was no room. Threads may
  // call this at once for different feeds, while no other member is in use.
  double add(std::span<CountedBatch> batches, Cache& cache);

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
  class Addition;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::flows
