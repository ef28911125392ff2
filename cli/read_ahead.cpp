#include "cli/read_ahead.hpp"

#include <algorithm>
#include <utility>

namespace lacuna::cli {

ReadAhead::ReadAhead(std::unique_ptr<ingest::BinSource> source)
    : source_(std::move(source)), grid_(source_->grid()) {
  begin_batch();
}

std::optional<ClosedBin> ReadAhead::next() {
  if (batch_.bins.empty() && coming_.valid()) {
    batch_ = coming_.get();
    if (!batch_.is_last) begin_batch();
  }
  if (batch_.bins.empty()) return std::nullopt;
  ClosedBin bin = std::move(batch_.bins.back());
  batch_.bins.pop_back();
  return bin;
}

void ReadAhead::begin_batch() {
  coming_ = std::async(std::launch::async, [&source = *source_] {
    constexpr std::size_t most_bins = 256;
    constexpr std::size_t enough_cells = 100'000;
    Batch batch;
    for (std::size_t cells = 0; cells < enough_cells && batch.bins.size() < most_bins && !batch.is_last;) {
      std::optional<ClosedBin> bin = source.next();
      batch.is_last = !bin;
      if (!bin) continue;
      for (const Matrix& matrix : bin->matrices) cells += matrix.cells.size();
      batch.bins.push_back(std::move(*bin));
    }
    std::ranges::reverse(batch.bins);
    batch.progress = source.progress();
    return batch;
  });
}

}  // namespace lacuna::cli
