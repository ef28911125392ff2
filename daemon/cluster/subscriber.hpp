#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>

#include "daemon/analysis.hpp"
#include "pipeline/cluster/merger.hpp"

namespace lacuna::daemon {

class Broker;

// An analyser: the analysis, fed from the stream. Messages are acknowledged only once they, their bins and
// the position in the stream are on the disk together.
class Subscriber : public Analysis {
 public:
  Subscriber(const Options& options, const std::string& page);

  void start(const OpenPrimer& open_primer) override;
  void stop() override;
  void reconfigure(const Options& options) override;
  void tend() override;
  void expose(Exposition& metrics, Timestamp now) const override;

 private:
  struct EdgeView {
    std::string name;
    std::optional<BinIndex> last_bin;
    bool refused = false;
    bool awaited = false;
  };

  void read(pipeline::Merger& merger, Broker& broker, const std::stop_token& stop);
  bool hand_over(pipeline::Merger& merger, bool is_history);

  ClusterOptions cluster_;
  pipeline::MergerOptions merger_options_;
  std::atomic<std::uint64_t> mapping_;
  std::optional<Timestamp> history_until_;  // set while a new analyser fills its window
  std::atomic<bool> connected_ = false;
  std::atomic<std::uint64_t> pending_ = 0;

  mutable std::mutex mutex_;
  std::vector<EdgeView> edges_;
  pipeline::MergerCounts counts_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace lacuna::daemon
