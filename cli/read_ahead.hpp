// Makes a source's next bins on another thread, while the caller works on the last.
#pragma once

#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "ingest/source.hpp"

namespace lacuna::cli {

class ReadAhead final : public ingest::BinSource {
 public:
  explicit ReadAhead(std::unique_ptr<ingest::BinSource> source);

  BinGrid grid() const override { return grid_; }
  std::optional<ClosedBin> next() override;
  double progress() const override { return batch_.progress; }
  flows::Health flow_health() const override { return source_->flow_health(); }

 private:
  struct Batch {
    std::vector<ClosedBin> bins;  // the next one last
    double progress = 0;
    bool is_last = false;
  };

  void begin_batch();

  std::unique_ptr<ingest::BinSource> source_;
  BinGrid grid_;
  Batch batch_;
  std::future<Batch> coming_;  // last, so that it is waited for while the source is still there
};

}  // namespace lacuna::cli
