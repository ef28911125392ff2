// A source with a progress bar for the bins that have been taken from it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "cli/progress.hpp"
#include "ingest/source.hpp"

namespace lacuna::cli {

class ShownSource final : public ingest::BinSource {
 public:
  ShownSource(std::string label, std::unique_ptr<ingest::BinSource> source)
      : bar_(std::move(label)), source_(std::move(source)) {}

  BinGrid grid() const override { return source_->grid(); }
  double progress() const override { return source_->progress(); }
  flows::Health flow_health() const override { return source_->flow_health(); }

  std::optional<ClosedBin> next() override {
    bar_.update(progress());
    std::optional<ClosedBin> bin = source_->next();
    if (!bin) bar_.erase();
    return bin;
  }

 private:
  Progress bar_;
  std::unique_ptr<ingest::BinSource> source_;
};

}  // namespace lacuna::cli
