// From flows to the totals of open bins: which flows count, and between which nodes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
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

// Takes what the operator should be told. Each thing is told once.
using Notify = std::function<void(std::string)>;

class FlowCounter {
 public:
  FlowCounter(const Timing& timing, const Options& options, Notify notify);

  // Returns whether the mapping changed.
  bool configure(const Options& options);

  // A batch's flows may be held until settle(), which is to be called before anything else is.
  // `pairs` are either those that mapping() gives its flows, or none for all batches up to that call.
  void count(const wire::Batch& batch, BinIndex first_open, std::span<const Pair> pairs = {});
  void settle();
  void count_stray(const wire::Flow& flow);

  // With no mapping, flows are held back from the first until the survey is full or is ended.
  std::optional<Timestamp> surveying_since() const;
  void end_survey();
  const mapping::Choice* choice() const { return automatic_ ? &automatic_->choice() : nullptr; }
  void restore(const mapping::Choice& choice);

  const std::shared_ptr<const mapping::Mapping>& mapping() const { return options_.mapping; }
  const OpenBins& bins() const { return bins_; }
  SealedBin peek(BinIndex bin);
  SealedBin close(BinIndex bin);

  ByteCounts bytes() const;
  const MatchCounts& matches() const { return matches_; }
  bool has_overflowed() const { return bytes_.over_limit > 0; }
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
    ExporterState* exporter =
        nullptr;                     // which is not forgotten meanwhile, since closing a bin ends the survey
    std::span<CountedFlow> entries;  // while it is being entered
  };

  ExporterState& exporter_at(wire::Address address);
  bool is_surveying() const { return !options_.mapping && !automatic_; }
  void rescale(const wire::FeedKey& feed, double rate);
  void enter(std::span<HeldBatch> batches, std::span<const wire::Flow> flows);
  std::span<CountedFlow> select_counted(const HeldBatch& batch, std::span<const wire::Flow> flows,
                                        CountedFlow* room);
  std::span<CountedFlow> pair_up(const HeldBatch& batch, const wire::Flow* first_flow);
  void count_unmatched(wire::Address exporter, const CountedFlow& entry);
  void bin(const HeldBatch& batch, std::span<const CountedFlow> entries);
  bool enters_here(Edges& edges, CountedFlow& entry) const;
  bool is_recent(Timestamp ingress, Timestamp time) const;
  ReportsIngress ingress_for(BinIndex bin) const;
  void watch(ExporterState& exporter, const wire::FeedKey& feed, const wire::Flow& flow);
  void tell_late(ExporterState& exporter, Duration delay);

  Timing timing_;
  Options options_;
  Notify notify_;
  ByteCounts bytes_;
  MatchCounts matches_;
  OpenBins bins_;
  std::map<wire::Address, ExporterState> exporters_;
  std::optional<mapping::AutomaticMapping> automatic_;
  std::vector<wire::Flow> held_;
  std::vector<HeldBatch> held_batches_;
  std::vector<Pair> held_pairs_;  // empty if the flows have yet to be mapped
  Priorities priorities_;
  RepeatWatch repeats_;
  std::uint64_t watched_flows_ = 0;
  std::vector<mapping::Run> runs_;  // scratch, as are the rest
  std::vector<Pair> pairs_;
  std::vector<CountedFlow> entries_;
};

}  // namespace lacuna::flows
