#pragma once

#include <map>
#include <vector>

#include "ingest/input.hpp"

namespace lacuna::daemon {

// An input that counts traffic, together with what it had counted in its open bins before a restart. The two
// saw different records, so their shares of a bin are added up, as those of two edges are.
class ResumedInput final : public ingest::Input {
 public:
  explicit ResumedInput(ingest::Input& input) : input_(input) {}

  // A bin may come once for each restart.
  void carry_over(ClosedBin bin) { earlier_[bin.index].push_back(std::move(bin)); }

  ingest::Watermark watermark(Timestamp now) override;
  std::optional<BinIndex> last_held_before(BinIndex limit) override;
  std::vector<ClosedBin> close_through(BinIndex last) override;
  std::vector<ClosedBin> open_bins() override { return input_.open_bins(); }

 private:
  using Shares = std::map<BinIndex, std::vector<ClosedBin>>;

  ingest::Input& input_;
  Shares earlier_;
};

}  // namespace lacuna::daemon
