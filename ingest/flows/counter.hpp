// From flows to the totals of open bins: which flows count, and between which nodes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ingest/flows/health.hpp"
#include "ingest/flows/open_bins.hpp"
#include "ingest/flows/options.hpp"
#include "ingest/flows/repeat_watch.hpp"
#include "ingest/mapping/automatic.hpp"
#include "ingest/mapping/mapping.hpp"

namespace lacuna::flows {

// Takes what the operator should be told. Each thing is told once, on any thread that counts.
using Notify = std::function<void(std::string)>;

class FlowCounter {
  struct ExporterState;
  struct HeldBatch;

 public:
  // What one thread needs in order to count for one FlowCounter.
  struct Workspace {
    std::vector<HeldBatch> batches;
    std::vector<ExporterState*> exporters;
    std::vector<CountedBatch> counted;
    std::vector<mapping::Run> runs;
    std::vector<Pair> pairs;
    std::vector<CountedFlow> entries;
    Priorities priorities;
    OpenBins::Cache cache;
    ByteCounts bytes;
    MatchCounts matches;
  };

  FlowCounter(const Timing& timing, const Options& options, Notify notify);

  // Returns whether the mapping changed.
  bool configure(const Options& options);

  // A batch's flows may be held until settle(), which is to be called before anything else is.
  void count(const wire::Batch& batch, BinIndex first_open);
  void settle();
  // The same for batches whose flows lie in turn in `flows`. Threads may call this at once, while no other
  // member is in use, for batches that can_share() allows.
  void count_shared(std::span<const wire::Batch> batches, std::span<const wire::Flow> flows,
                    BinIndex first_open, Workspace& work);
  bool can_share(std::span<const wire::Batch> batches) const;
  void count_stray(const wire::Flow& flow);

  // With no mapping, flows are held back from the first until the survey is full or is ended.
  std::optional<Timestamp> surveying_since() const;
  void end_survey();
  const mapping::Choice* choice() const { return automatic_ ? &automatic_->choice() : nullptr; }
  void restore(const mapping::Choice& choice);

  const OpenBins& bins() const { return bins_; }
  SealedBin peek(BinIndex bin);
  SealedBin close(BinIndex bin);

  ByteCounts bytes() const;
  const MatchCounts& matches() const { return own_.matches; }
  bool has_overflowed() const { return own_.bytes.over_limit > 0; }
  NodeNames nodes();
  // Those that are configured or have been heard. Their feeds and the shares that were heard are for the
  // caller to add.
  std::vector<ExporterHealth> exporters() const;
  std::string name_of(wire::Address exporter) const;
  void forget(wire::Address exporter);

 private:
  // For each edge interface, the end of the latest flow that was observed coming in by it.
  using Edges = std::unordered_map<std::uint32_t, Timestamp>;

  struct ExporterState {
    std::mutex mutex;  // for its counts, its edges and the tables of its feeds
    ExporterHealth health;
    std::optional<Edges> edges;
    bool told_late = false;
    bool told_repeats = false;
  };
  struct HeldBatch {
    wire::FeedKey feed;
    Timestamp arrival;
    BinIndex first_open{};
    std::size_t flows = 0;
    // It is not forgotten meanwhile, since closing a bin ends the survey.
    ExporterState* exporter = nullptr;
  };

  ExporterState& exporter_at(wire::Address address);
  bool is_surveying() const { return !options_.mapping && !automatic_; }
  void rescale(const wire::FeedKey& feed, double rate);
  void note(const wire::Batch& batch, BinIndex first_open, Workspace& work);
  void enter(std::span<const wire::Flow> flows, Workspace& work);
  void enter_together(std::span<const HeldBatch> batches, std::span<const wire::Flow> flows, Workspace& work);
  std::span<CountedFlow> select_counted(const HeldBatch& batch, std::span<const wire::Flow> flows,
                                        CountedFlow* room, Workspace& work);
  void pair_up(CountedBatch& batch, const wire::Flow* first_flow, Workspace& work) const;
  void count_unmatched(wire::Address exporter, const CountedFlow& entry, MatchCounts& matches) const;
  void count_late(const CountedBatch& batch, ExporterState& exporter, ByteCounts& counts);
  bool enters_here(Edges& edges, CountedFlow& entry) const;
  bool is_recent(Timestamp ingress, Timestamp time) const;
  ReportsIngress ingress_for(BinIndex bin) const;
  void watch(ExporterState& exporter, const wire::FeedKey& feed, const wire::Flow& flow);
  void tell_late(ExporterState& exporter, Duration delay);

  Timing timing_;
  Options options_;
  Notify notify_;
  Workspace own_;  // for count(). Its counts are the totals, to which the others' are added.
  std::vector<wire::Flow> held_;
  OpenBins bins_;

  std::mutex mutex_;  // for the totals, the list of exporters and the repeats
  std::map<wire::Address, ExporterState> exporters_;
  RepeatWatch repeats_;
  std::uint64_t watched_flows_ = 0;

  std::mutex automatic_mutex_;  // since mapping a flow may add a node
  std::optional<mapping::AutomaticMapping> automatic_;
};

}  // namespace lacuna::flows
