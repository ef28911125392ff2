#include "kernels/cpu/pagerank.hpp"

namespace lacuna::kernels::cpu {
namespace {

class CpuWalker final : public Walker {
 public:
  Visits walk(const WalkTable& table, std::span<const Choice> seeds, const WalkOptions& options) override {
    const Sequence sequence = make_sequence(options);
    return take_walks(table, seeds, options.walks, LowDiscrepancyDraws{&sequence});
  }
};

}  // namespace

std::unique_ptr<Walker> make_walker() {
  return std::make_unique<CpuWalker>();
}

}  // namespace lacuna::kernels::cpu
