#include "daemon/intake.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/error.hpp"
#include "daemon/clock.hpp"
#include "daemon/feed_metrics.hpp"
#include "daemon/udp_receiver.hpp"
#include "ingest/flows/collector.hpp"
#include "ingest/flows/feeders.hpp"
#include "ingest/flows/merge.hpp"
#include "ingest/flows/saved.hpp"
#include "ingest/recordings/flow_log_reader.hpp"
#include "ingest/wire/decoder.hpp"

namespace lacuna::daemon {
namespace {

// Sockets wait while posted flows are counted, so those are taken a few at a time.
constexpr std::size_t flows_per_lock = 256;

void add(ingest::Receipt& total, const ingest::Receipt& more) {
  total.accepted += more.accepted;
  total.late += more.late;
  total.stray += more.stray;
}

std::optional<std::vector<wire::LoggedFlow>> read_flow_log(std::string_view body) {
  text::Input input = text::Input::from_memory("body", body);
  if (!recordings::is_flow_log(input)) return std::nullopt;
  recordings::FlowLogReader reader(input);
  std::vector<wire::LoggedFlow> flows;
  while (const auto flow = reader.next()) {
    if (flows.size() == most_posted_flows) {
      throw InputError("body",
                       fmt::format("holds over the limit of {} flows; send it in parts", most_posted_flows));
    }
    flows.push_back(*flow);
  }
  return flows;
}

}  // namespace

// The sockets' threads take collector_mutex and no other. Whatever is slow, such as parsing a body or sorting
// a bin, is done without it. The mutexes are taken in the order in which they are declared.
struct Intake::State {
  explicit State(const Options& options)
      : timing{{options.bin.value_or(default_bin)}, options.lateness},
        measurements(timing.grid, timing.lateness),
        feeders(timing.grid, options.flows.limits),
        collector(timing, options.flows),
        health(std::make_shared<const flows::Health>(collector.health())),
        receiver(options.receiver, [this](std::span<wire::Datagram> datagrams, std::uint64_t drops) {
          receive(datagrams, drops);
        }) {}

  template <class Use>
  auto with_collector(Use use) {
    const std::scoped_lock lock(collector_mutex);
    return use(collector);
  }

  void receive(std::span<wire::Datagram> datagrams, std::uint64_t drops) {
    const std::scoped_lock lock(collector_mutex);
    // Read under the lock, or a thread that was held up would look like a clock that was set back.
    const Timestamp now = wall_clock();
    for (wire::Datagram& datagram : datagrams) datagram.arrival = now;
    collector.receive(datagrams);
    if (drops > 0) collector.note_drops(drops, now);
  }

  // Whichever of the two closed a bin, the other closes it too, so that each bin is handed on once.
  std::vector<ClosedBin> join(std::vector<flows::SealedBin> sealed, std::vector<ClosedBin> posted) {
    if (!posted.empty()) {
      auto more =
          with_collector([&](flows::Collector& flows) { return flows.close_through(posted.back().index); });
      std::ranges::move(more, std::back_inserter(sealed));
    }
    if (!sealed.empty() && (posted.empty() || posted.back().index < sealed.back().bin.index)) {
      for (ClosedBin& bin : measurements.open_bins()) {
        if (bin.index <= sealed.back().bin.index) posted.push_back(std::move(bin));
      }
      measurements.resume_after(sealed.back().bin.index);
    }
    publish();
    std::vector<ClosedBin> closed;
    closed.reserve(sealed.size());
    const std::scoped_lock lock(feeders_mutex);
    for (flows::SealedBin& bin : sealed) {
      closed.push_back(feeders.resolve(with_talkers(std::move(bin), timing.grid.width)));
    }
    return flows::merge_bins(std::move(closed), std::move(posted));
  }

  void publish() {
    auto [fresh, notices] = with_collector(
        [](flows::Collector& flows) { return std::pair(flows.health(), flows.take_notices()); });
    for (const std::string& notice : notices) spdlog::warn("{}", notice);
    const std::scoped_lock lock(published_mutex);
    health = std::make_shared<const flows::Health>(std::move(fresh));
  }

  flows::Timing timing;

  std::mutex closing_mutex;  // also keeps bins from closing in the middle of a body
  ingest::MeasurementBinner measurements;

  std::mutex feeders_mutex;
  flows::Feeders feeders;
  std::uint64_t saved_feeders = 0;

  std::mutex collector_mutex;
  flows::Collector collector;
  std::uint64_t saved_templates = collector.decoder().revision();
  std::optional<std::size_t> saved_nodes;

  std::mutex published_mutex;
  ingest::Receipt totals;
  std::shared_ptr<const flows::Health> health;

  UdpReceiver receiver;  // last, so that it stops before what its threads use
};

Intake::Intake(const Options& options) : state_(std::make_unique<State>(options)) {}

Intake::~Intake() = default;

void Intake::start() {
  state_->receiver.start();
  for (const SocketHealth& socket : state_->receiver.sockets()) {
    if (socket.number == 0) spdlog::info("receiving flows on udp://{}", socket.address.text());
  }
}

void Intake::reconfigure(const Options& options) {
  state_->with_collector([&](flows::Collector& flows) { flows.configure(options.flows); });
}

ingest::Receipt Intake::post(std::string_view body, Timestamp now) {
  State& state = *state_;
  const auto logged = read_flow_log(body);
  const std::scoped_lock lock(state.closing_mutex);
  ingest::Receipt receipt;
  if (logged) {
    for (std::size_t next = 0; next < logged->size();) {
      const std::scoped_lock collector_lock(state.collector_mutex);
      const std::size_t end = std::min(next + flows_per_lock, logged->size());
      for (; next < end; ++next) add(receipt, state.collector.post((*logged)[next], now));
    }
    state.publish();
    return receipt;
  }
  receipt = state.measurements.add(body, now);
  const std::scoped_lock totals_lock(state.published_mutex);
  add(state.totals, receipt);
  return receipt;
}

std::vector<ClosedBin> Intake::advance(Timestamp now) {
  State& state = *state_;
  const std::scoped_lock lock(state.closing_mutex);
  auto sealed = state.with_collector([&](flows::Collector& flows) { return flows.advance(now); });
  return state.join(std::move(sealed), state.measurements.advance(now));
}

std::vector<ClosedBin> Intake::finish() {
  State& state = *state_;
  const std::scoped_lock lock(state.closing_mutex);
  state.receiver.stop();
  auto sealed = state.with_collector([](flows::Collector& flows) { return flows.flush(); });
  return state.join(std::move(sealed), state.measurements.flush());
}

std::vector<ClosedBin> Intake::open_bins() {
  State& state = *state_;
  const Duration width = state.timing.grid.width;
  const std::scoped_lock lock(state.closing_mutex);
  std::vector<ClosedBin> bins;
  for (flows::SealedBin& bin :
       state.with_collector([](flows::Collector& flows) { return flows.open_bins(); })) {
    bins.push_back(totals_so_far(with_talkers(std::move(bin), width), width));
  }
  return flows::merge_bins(std::move(bins), state.measurements.open_bins());
}

void Intake::resume_after(BinIndex last_closed) {
  const std::scoped_lock lock(state_->closing_mutex);
  state_->measurements.resume_after(last_closed);
  state_->with_collector([&](flows::Collector& flows) { flows.resume_after(last_closed); });
}

std::vector<SavedPart> Intake::changed_parts() {
  State& state = *state_;
  std::vector<SavedPart> parts;
  const std::scoped_lock lock(state.feeders_mutex);
  if (std::exchange(state.saved_feeders, state.feeders.revision()) != state.feeders.revision()) {
    parts.push_back({"feeders", flows::save(state.feeders.history())});
  }
  const std::scoped_lock collector_lock(state.collector_mutex);
  const wire::Decoder& decoder = state.collector.decoder();
  if (std::exchange(state.saved_templates, decoder.revision()) != decoder.revision()) {
    parts.push_back({"templates", decoder.save()});
  }
  // A choice only ever gains nodes.
  const mapping::Choice* choice = state.collector.choice();
  if (choice != nullptr && std::exchange(state.saved_nodes, choice->nodes.size()) != choice->nodes.size()) {
    parts.push_back({"mapping", flows::save(*choice)});
  }
  return parts;
}

void Intake::restore(const SavedPart& part) {
  State& state = *state_;
  const std::scoped_lock lock(state.feeders_mutex, state.collector_mutex);
  if (part.name == "feeders") {
    state.feeders.restore(flows::read_feeder_history(part.bytes));
  } else if (part.name == "templates") {
    state.collector.decoder().restore(part.bytes);
    state.saved_templates = state.collector.decoder().revision();
  } else if (part.name == "mapping") {
    const mapping::Choice choice = flows::read_choice(part.bytes);
    state.collector.restore(choice);
    state.saved_nodes = choice.nodes.size();
  } else {
    throw Error(fmt::format("this release does not know the saved part '{}'", part.name));
  }
}

std::shared_ptr<const flows::Health> Intake::health() const {
  const std::scoped_lock lock(state_->published_mutex);
  return state_->health;
}

std::optional<std::vector<std::string>> Intake::nodes_fed_by(std::string_view exporter) const {
  const auto known = health();
  const auto address = wire::parse_address(exporter);
  const auto found = std::ranges::find_if(known->exporters, [&](const flows::ExporterHealth& candidate) {
    return candidate.name == exporter || candidate.address == address;
  });
  if (found == known->exporters.end()) return std::nullopt;
  const std::scoped_lock lock(state_->feeders_mutex);
  return state_->feeders.nodes_fed_by(found->address);
}

void Intake::expose(Exposition& metrics) const {
  expose_flows(metrics, *health());
  expose_sockets(metrics, state_->receiver.sockets());
  const std::scoped_lock lock(state_->published_mutex);
  const auto measurements =
      metrics.counter("measurements_total", "Measurements posted, by what became of them.");
  measurements.add(state_->totals.accepted, {{"outcome", "accepted"}});
  measurements.add(state_->totals.late, {{"outcome", "late"}});
  measurements.add(state_->totals.stray, {{"outcome", "stray"}});
}

}  // namespace lacuna::daemon
