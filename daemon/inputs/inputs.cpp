#include "daemon/inputs/inputs.hpp"

#include <utility>

#include "daemon/inputs/cluster/cluster_input.hpp"
#include "daemon/inputs/flows/flow_input.hpp"
#include "daemon/inputs/posts/post_input.hpp"
#include "daemon/inputs/prometheus/prometheus_input.hpp"

namespace lacuna::daemon {

template <class Kind>
Kind& Inputs::add(const Options& options) {
  return static_cast<Kind&>(*inputs_.emplace_back(std::make_unique<Kind>(options, *this)));
}

Inputs::Inputs(const Options& options, BinConsumer& consumer, std::function<Timestamp()> now)
    : consumer_(consumer),
      now_(std::move(now)),
      timing_(options.timing()),
      clock_(timing_),
      journal_(consumer.store()),
      flows_(add<FlowInput>(options)),
      resumed_flows_(flows_),
      posts_(add<PostInput>(options)) {
  // Where two inputs measure the same pair, the value of the later one stands.
  if (options.cluster.role == Role::analyser) clock_.add(add<ClusterInput>(options));
  clock_.add(resumed_flows_);
  clock_.add(add<PrometheusInput>(options));
  clock_.add(posts_);
}

// One input's thread may be closing the bins of all, so every thread ends before any input is destroyed.
Inputs::~Inputs() {
  for (const auto& input : inputs_) input->stop();
}

void Inputs::start() {
  const std::optional<BinIndex> last_bin = consumer_.last_bin();
  clock_.close_through(last_bin);
  if (posts_.takes_posts()) {
    journal_.replay(
        {.trace = [this](std::string_view body, Measure measure) { posts_.resume_trace(body, measure); },
         .flow_log = [&](std::string_view body) { posts_.resume_flow_log(body, last_bin); },
         .counted = [this](ClosedBin bin) { resumed_flows_.carry_over(std::move(bin)); }});
  }
  for (const auto& input : inputs_) input->start();
}

void Inputs::stop() {
  for (const auto& input : inputs_) input->stop();
  const std::scoped_lock lock(closing_mutex_);
  BinBatch batch;
  if (const pipeline::StoreHealth& disk = consumer_.store().health(); !disk.durable || disk.failing) {
    batch.closed = clock_.flush();
  } else if (flows_.health()->datagrams.datagrams > 0) {  // all that was posted is in the journal already
    for (const ClosedBin& bin : ingest::BinClock(timing_, {&flows_}).flush())
      journal_.add_counted(bin, batch.changes);
  }
  hand_on(std::move(batch));
  save();
}

bool Inputs::deliver(const std::function<void(BinBatch&)>& add) {
  const std::scoped_lock lock(closing_mutex_);
  BinBatch batch;
  add(batch);
  batch.closed = clock_.advance(now());
  return hand_on(std::move(batch));
}

bool Inputs::hand_on(BinBatch batch) {
  if (!batch.closed.empty()) {
    const BinIndex last = batch.closed.back().index;
    journal_.close_through(last, batch.changes);
    for (const auto& input : inputs_) batch.is_history |= input->is_history(last);
  }
  return batch.empty() || consumer_.add(std::move(batch));
}

std::vector<ClosedBin> Inputs::open_bins() {
  const std::scoped_lock lock(closing_mutex_);
  return clock_.open_bins();
}

void Inputs::add_routes(Routes& routes) {
  for (const auto& input : inputs_) input->add_routes(routes);
}

void Inputs::reconfigure(const Options& options) {
  for (const auto& input : inputs_) input->reconfigure(options);
}

void Inputs::save() {
  pipeline::Changes changes;
  for (const auto& input : inputs_) input->save(changes);
  if (!changes.records.empty()) consumer_.store().commit(std::move(changes));
}

void Inputs::check() const {
  for (const auto& input : inputs_) input->check();
}

void Inputs::expose(Exposition& metrics) const {
  for (const auto& input : inputs_) input->expose(metrics);
}

}  // namespace lacuna::daemon
