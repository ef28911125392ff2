#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "daemon/inputs/flows/udp_receiver.hpp"
#include "daemon/inputs/service_input.hpp"
#include "ingest/flows/collector.hpp"
#include "ingest/flows/coverage.hpp"
#include "ingest/flows/warnings.hpp"

namespace lacuna::daemon {

// NetFlow, IPFIX and sFlow from UDP sockets, and the flows of posted logs.
class FlowInput final : public ServiceInput {
 public:
  // Binds the sockets, or throws Error.
  FlowInput(const Options& options, Inputs& inputs);

  ingest::Watermark watermark(Timestamp now) override;
  std::optional<BinIndex> last_held_before(BinIndex limit) override;
  std::vector<ClosedBin> close_through(BinIndex last) override;
  std::vector<ClosedBin> open_bins() override;

  void add_routes(Routes& routes) override;
  void start() override;
  void stop() override;
  // Takes the mapping, the exporters, sampling rates and the allow-list, and keeps all that it has learnt.
  void reconfigure(const Options& options) override;
  void save(pipeline::Changes& changes) override;
  void expose(Exposition& metrics) const override;

  ingest::Receipt post(std::span<const wire::LoggedFlow> logged, Timestamp now);

  // As of the last time that the bin clock advanced. Never null.
  std::shared_ptr<const flows::Health> health() const;

  struct Exporter {
    std::string name;
    std::vector<std::string> fed_nodes;  // it reports a third or more of what these send, or receive
  };
  // By name or address. Empty if no such exporter is configured or has been heard.
  std::optional<Exporter> find_exporter(std::string_view exporter) const;

 private:
  // This stops the sockets, so slow work is done outside it.
  template <class Use>
  auto with_collector(Use use);

  void restore(pipeline::Store& store);
  void receive(std::span<const wire::Datagram> datagrams, std::uint64_t drops);
  void publish_health();
  void poll_interfaces(const std::stop_token& stop);

  const Inputs& inputs_;
  Duration bin_width_;

  flows::Collector collector_;
  std::uint64_t saved_templates_ = 0;       // the decoder's revision
  std::optional<std::size_t> saved_nodes_;  // of the automatic mapping, which only ever gains nodes

  mutable std::mutex coverage_mutex_;
  flows::Coverage coverage_;
  std::uint64_t saved_coverage_ = 0;  // its revision

  mutable std::mutex health_mutex_;
  flows::Warnings warnings_;
  std::shared_ptr<const flows::Health> health_;

  std::shared_ptr<const mapping::InterfaceDirectory> saved_interfaces_;
  std::vector<InterfaceSource> interface_sources_;
  std::vector<flows::ExporterOptions> exporters_;  // as configured; under the mutex of the health
  std::jthread interface_poller_;

  UdpReceiver receiver_;  // last, so that it stops before what its threads use
};

}  // namespace lacuna::daemon
