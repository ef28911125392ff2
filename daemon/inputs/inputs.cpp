#include "daemon/inputs/inputs.hpp"

#include <utility>

#include "daemon/inputs/cluster/cluster_input.hpp"
#include "daemon/inputs/flows/flow_input.hpp"
#include "daemon/inputs/posts/post_input.hpp"

namespace lacuna::daemon {

template <class Kind>
Kind* Inputs::add(const Options& options) {
  auto input = std::make_unique<Kind>(options, *this);
  Kind* added = input.get();
  inputs_.push_back(std::move(input));
  clock_.add(*added);
  return added;
}

Inputs::Inputs(const Options& options, BinConsumer& consumer, std::function<Timestamp()> now)
    : consumer_(consumer), now_(std::move(now)), clock_(options.timing()) {
  // Where two inputs measure the same pair, the value of the later one stands.
  if (options.cluster.role == Role::analyser) add<ClusterInput>(options);
  flows_ = add<FlowInput>(options);
  add<PostInput>(options);
}

// One input's thread may be closing the bins of all, so every thread ends before any input is destroyed.
Inputs::~Inputs() {
  for (const auto& input : inputs_) input->stop();
}

void Inputs::start() {
  clock_.close_through(consumer_.last_bin());
  for (const auto& input : inputs_) input->start();
}

void Inputs::stop() {
  for (const auto& input : inputs_) input->stop();
  const std::scoped_lock lock(closing_mutex_);
  if (BinBatch batch{.closed = clock_.flush()}; !batch.empty()) consumer_.add(std::move(batch));
  save();
}

bool Inputs::deliver(const std::function<void(BinBatch&)>& add) {
  const std::scoped_lock lock(closing_mutex_);
  BinBatch batch;
  add(batch);
  batch.closed = clock_.advance(now());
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
